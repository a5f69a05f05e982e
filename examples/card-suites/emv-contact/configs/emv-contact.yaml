# An attended terminal in France that can work offline and online. Keep the values, and change the tags to those
# under which your terminal takes them.
emvs:
  purchase: &application
    technology_type: CONTACT
    kernel: 00
    aid: A0000000041010
    # 9F33    capabilities          9F35    type            9F40    additional capabilities
    # 9F1A    country               9F09    version         9F1B    floor limit, 100.00 in binary
    # DF8120  action code, default  DF8121  denial          DF8122  online
    # 9F49    default DDOL
    tlv: >
      9F33 03 E0F8C8  9F35 01 22  9F40 05 F000F0A001
      9F1A 02 0250  9F09 02 0002  9F1B 04 00002710
      DF8120 05 0000000000  DF8121 05 0000000000  DF8122 05 0000000000
      9F49 03 9F3704
  cash: { <<: *application, transaction_type: 01 }
  cashback: { <<: *application, transaction_type: 09 }
  # A card's AID must be exactly this one.
  exact: { <<: *application, aid: A0000000043060, asf: false }

emv_lists:
  accepted: { name: accepted cards, emvs: [purchase, cash, cashback, exact] }

emv_config: { name: emv-contact, emv_nominal_list: accepted }
