name: the CVM limit itself needs no PIN, and a cent more does
description: Payments are made in order, and the first that fails ends the test.
poi_config: { emv_config: shop }
# A single card is used for every payment.
vcard: 4F07A0000000041010
payments:
  - amount: 50.00
    expectations:
      authorization:
        outcome_parameter_set: { cvm: NO CVM }
  - amount: 50.01
    expectations:
      authorization:
        outcome_parameter_set: { cvm: ONLINE PIN }
