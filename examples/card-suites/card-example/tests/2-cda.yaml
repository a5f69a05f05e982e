name: CDA is asked for and verified
card: contact-cda
payments:
  - amount: 15.00
    expectations:
      outcome_status: APPROVED
      card:
        sequence: [{ command: GENERATE AC, cryptogram: TC, cda: true }]
        agrees: true
