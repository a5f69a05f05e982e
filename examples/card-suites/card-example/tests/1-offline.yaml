name: an offline payment with DDA and a PIN
payments:
  - amount: 15.00
    expectations:
      outcome_status: APPROVED
      card:
        sequence:
          - { command: SELECT, data: A0000000041010 }
          - { command: INTERNAL AUTHENTICATE }
          - { command: VERIFY, status: 9000 }
          - command: GENERATE AC
            cryptogram: TC
            tags: { 9F02: 000000001500, 95: 0000000000 }
        never: [{ command: EXTERNAL AUTHENTICATE }]
        # What the terminal reports is what it told the card.
        agrees: true
