# A contact terminal that is attended, can go online, and has every kind of authentication and PIN.
emvs:
  mastercard:
    technology_type: CONTACT
    kernel: 00
    aid: A0000000041010
    # 9F33    capabilities          9F35    type            9F40    additional capabilities
    # 9F1A    country               9F09    version         9F1B    floor limit, 100.00 in binary
    # DF8120  action code, default  DF8121  denial          DF8122  online
    tlv: >
      9F33 03 E0F8C8  9F35 01 22  9F40 05 F000F0A001
      9F1A 02 0250  9F09 02 0002  9F1B 04 00002710
      DF8120 05 0000000000  DF8121 05 0000000000  DF8122 05 0000000000

emv_lists:
  accepted: { name: accepted cards, emvs: [mastercard] }

emv_config: { name: contact, emv_nominal_list: accepted }
