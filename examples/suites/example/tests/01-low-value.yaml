# The smallest useful test: a configuration, a card, an amount, and what the terminal must decide.
name: a small amount is approved with no CVM
poi_config: { emv_config: shop }
# The card goes to the probe if the bench has one, and otherwise to the POI. Its format depends
# on the device: the simulator takes TLV with the AID in tag 4F.
vcard: 4F07A0000000041010
payments:
  - amount: 5.00
    expectations:
      authorization:
        outcome_parameter_set: { status: APPROVED, cvm: NO CVM }
        user_interface_request_data: { message_identifier: APPROVED }
