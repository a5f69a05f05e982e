name: a forged signature is noticed
poi_config: { emv_config: contact }
card: { extends: contact-dda, spoil: [dynamic_signature] }
payments:
  - amount: 15.00
    prompt: Enter the PIN 1234.
    expectations:
      outcome_status: DECLINED
      card:
        sequence:
          # The TVR says "DDA failed".
          - { command: GENERATE AC, cryptogram: ARQC, tags: { 95: 0800000000 } }
