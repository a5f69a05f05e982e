name: above the floor limit goes online
tags: [limits]
payments:
  - amount: 150.00
    expectations:
      authorization:
        outcome_parameter_set: { status: ONLINE REQUEST }
        data_record:
          tags:
            # Single bits: the cryptogram is an ARQC.
            9F27: { mask: C0, value: 80 }
      # How the payment ends once the issuer has answered.
      completion:
        outcome_parameter_set: { status: APPROVED }
