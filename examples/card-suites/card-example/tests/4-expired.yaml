name: an expired card goes online
poi_config: { emv_config: contact }
card: expired
payments:
  - amount: 15.00
    prompt: Enter the PIN 1234.
    authorization_response: 8A02 3030
    expectations:
      outcome_status: APPROVED
      card:
        sequence:
          - { command: GENERATE AC, cryptogram: ARQC, tags: { 95: 0040000000 } }
          - { command: GENERATE AC, cryptogram: TC }
        agrees: true
