name: an unknown card is turned away
vcard: 4F07F0000000010203
payments:
  - amount: 5.00
    expectations:
      authorization:
        outcome_parameter_set: { status: END APPLICATION }
        error_indication: { l1: OK, l2: EMPTY CANDIDATE LIST }
        user_interface_request_data: { message_identifier: ERROR - OTHER CARD }
