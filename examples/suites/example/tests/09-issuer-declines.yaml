name: the issuer's refusal declines the payment
payments:
  - amount: 150.00
    # The response code (8A) "05": do not honour.
    authorization_response: 8A023035
    expectations:
      authorization:
        outcome_parameter_set: { status: ONLINE REQUEST }
      completion:
        outcome_parameter_set: { status: DECLINED }
