name: above the CVM limit asks for a PIN
poi_config: { emv_config: shop }
vcard: 4F07A0000000041010
payments:
  - amount: 75.00
    expectations:
      authorization:
        # A list accepts any one of its values.
        outcome_parameter_set: { status: [APPROVED, ONLINE REQUEST], cvm: ONLINE PIN }
