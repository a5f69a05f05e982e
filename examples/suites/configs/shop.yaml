# An EMV scope: the applications that the terminal accepts, each with its kernel's settings as TLV.
# Every suite beside this folder may use it, as `emv_config: shop`.
emvs:
  mastercard:
    kernel: 02
    aid: A0000000041010
    # DF8123  floor limit        100.00  above it, the issuer is asked
    # DF8124  contactless limit  500.00  above it, the card is not read
    # DF8126  CVM limit           50.00  above it, the cardholder is verified
    # 9F1A    country            France
    tlv: >
      DF8123 06 000000010000
      DF8124 06 000000050000
      DF8126 06 000000005000
      9F1A   02 0250
  visa:
    kernel: 03
    # `asf` is true by default, so this matches every AID that starts with these bytes.
    aid: A000000003
    # A floor limit of zero: always online.
    tlv: DF8123 06 000000000000

emv_lists:
  accepted: { name: accepted cards, emvs: [mastercard, visa] }

emv_config: { name: shop, emv_nominal_list: accepted }
