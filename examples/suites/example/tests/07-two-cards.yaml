name: each card gets its own application's settings
# A card for each payment. A probe presents each in turn, with nobody at the bench.
vcard: [4F07A0000000041010, 4F07A0000000031010]
payments:
  - amount: 5.00
    expectations:
      authorization:
        outcome_parameter_set: { status: APPROVED }
        data_record:
          tags: { 84: A0000000041010 }
  - amount: 5.00
    expectations:
      authorization:
        outcome_parameter_set: { status: ONLINE REQUEST }
        data_record:
          tags: { 84: A0000000031010 }
