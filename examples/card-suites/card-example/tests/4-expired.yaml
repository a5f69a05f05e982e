name: an expired card goes online
card: expired
payments:
  - amount: 15.00
    issuer: { decision: approve }
    expectations:
      outcome_status: APPROVED
      # The issuer computes the cryptogram from the data that the terminal reports.
      issuer: { arqc: valid }
      card:
        sequence:
          - { command: GENERATE AC, cryptogram: ARQC, tags: { 95: 0040000000 } }
          - { command: EXTERNAL AUTHENTICATE, status: 9000 }
          - { command: GENERATE AC, cryptogram: TC }
        agrees: true
