name: the data record carries the transaction
# This card has a PAN (5A). Checks see the whole number, but it is stored masked.
vcard: 4F07A0000000041010 5A085413330000000019
payments:
  # In place of `amount`, `trd` gives the transaction data tag by tag. YYMMDD is today.
  - trd: { 9F02: 000000001234, 5F2A: 0826, 9A: YYMMDD, 9C: 00 }
    expectations:
      authorization:
        data_record:
          # x is any digit; the length must match too.
          tags: { 9F02: 000000001234, 5F2A: { same_as: trd }, 5A: 541333xxxxxx0019, 9F26: { length: 8 } }
          tags_present: [9A, 9F27]
          tags_not_present: [9F6B]
        # Any tag in the authorization, or else in the terminal's log of all its tags.
        transaction_data:
          tags: { 9F1A: 0250 }
