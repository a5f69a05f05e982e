name: a forged signature is noticed
card: { extends: contact-dda, spoil: [dynamic_signature] }
payments:
  - amount: 15.00
    expectations:
      outcome_status: DECLINED
      card:
        sequence:
          - { command: GENERATE AC, cryptogram: ARQC, tags: { 95: { bits: { DDA failed: true } } } }
