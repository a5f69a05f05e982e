# Offline data authentication: Book 2, sections 5 and 6, and Book 3, section 10.3.
tests:
  - id: ${method}-${n}
    name: ${method} with ${what}
    description: The TVR must say whether ${method} failed, and whether the card's data is missing.
    tags: [authentication, "${method}"]
    requirements: [Book 3 10.3, "Book 2 ${section}.${clause}"]
    ics: ${method}
    matrix: &all-methods
      method:
        - { method: SDA, section: 5 }
        - { method: DDA, section: 6 }
        - { method: CDA, section: 6 }
    cases:
      - { n: 01, clause: 1, failed: false, missing: false, what: a genuine card, key: spoil, value: [] }
      - { n: 02, clause: 2, failed: true, missing: false, what: an unknown CA key, key: tags, value: { 8F: 55 } }
      - { n: 03, clause: 3, failed: true, missing: false, what: a forged issuer certificate, key: spoil, value: issuer_certificate }
      - { n: 04, clause: 3, failed: true, missing: false, what: an expired issuer certificate, key: issuer_certificate_expiry, value: 1220 }
      - { n: 05, clause: 3, failed: true, missing: false, what: an issuer certificate of the wrong length, key: tags, value: { 90: 6A02 } }
      - { n: 06, clause: 3, failed: true, missing: false, what: an altered issuer exponent, key: tags, value: { 9F32: 010001 } }
      - { n: 07, clause: 3, failed: true, missing: false, what: an altered issuer remainder, key: tags, value: { 92: 01020304 } }
      - { n: 08, clause: 4, failed: true, missing: false, what: a tag list that has more than the AIP, key: tags, value: { 9F4A: 82 5A } }
      - { n: 09, clause: 4, failed: false, missing: false, what: no tag list, key: without, value: 9F4A }
      - { n: 10, clause: 1, failed: true, missing: true, what: no CA key index, key: without, value: 8F }
      - { n: 11, clause: 1, failed: true, missing: true, what: no issuer certificate, key: without, value: 90 }
      - { n: 12, clause: 1, failed: true, missing: true, what: no issuer exponent, key: without, value: 9F32 }
      - { n: 13, clause: 1, failed: true, missing: true, what: no issuer remainder, key: without, value: 92 }
    card: &card { extends: "${method}", "${key}": "${value}" }
    payments: &reports
      - amount: 10.00
        issuer: { decision: approve, optional: true }
        expectations:
          authorization:
            transaction_data:
              tags:
                95:
                  bits:
                    offline data authentication was not performed: false
                    ${method} failed: ${failed}
                    ICC data missing: ${missing}
          card: { agrees: true }

  - id: ${method}-${n}
    name: ${method} with ${what}
    description: The TVR must say whether ${method} failed, and whether the card's data is missing.
    tags: [authentication, "${method}"]
    requirements: [Book 3 10.3, "Book 2 ${clause}"]
    ics: ${method}
    matrix:
      method: [DDA, CDA]
    cases:
      - { n: 21, clause: 6.4, failed: true, missing: false, what: a forged card certificate, key: spoil, value: icc_certificate }
      - { n: 22, clause: 6.4, failed: true, missing: false, what: an expired card certificate, key: icc_certificate_expiry, value: 1220 }
      - { n: 23, clause: 6.4, failed: true, missing: false, what: an altered card exponent, key: tags, value: { 9F47: 010001 } }
      - { n: 24, clause: 6.1, failed: true, missing: true, what: no card certificate, key: without, value: 9F46 }
      - { n: 25, clause: 6.1, failed: true, missing: true, what: no card exponent, key: without, value: 9F47 }
      - { n: 26, clause: 6.1, failed: true, missing: true, what: no card remainder, key: without, value: 9F48 }
    card: *card
    payments: *reports

  - id: ${method}-${n}
    name: ${method} with ${what}
    description: The TVR must say whether ${method} failed, and whether the card's data is missing.
    tags: [authentication, "${method}"]
    requirements: ["Book 2 ${clause}"]
    ics: ["${method}", offline]
    cases:
      - { method: SDA, n: 21, clause: 5.4, failed: true, missing: false, what: a forged signature, key: spoil, value: static_signature }
      - { method: SDA, n: 22, clause: 5.1, failed: true, missing: true, what: no signature, key: without, value: 93 }
      - { method: DDA, n: 27, clause: 6.5.2, failed: true, missing: false, what: a forged signature, key: spoil, value: dynamic_signature }
      - { method: DDA, n: 28, clause: 6.5.1, failed: true, missing: false, what: a DDOL without the unpredictable number, key: tags, value: { 9F49: 9A03 } }
      - { method: DDA, n: 29, clause: 6.5.1, failed: false, missing: false, what: the terminal's default DDOL, key: without, value: 9F49 }
      - { method: CDA, n: 27, clause: 6.6.2, failed: true, missing: false, what: a forged signature, key: spoil, value: dynamic_signature }
    card: *card
    payments: *reports

  - id: ${method}-31
    name: ${method} with a record that was altered after signing
    description: The card gives another country than the one that its issuer signed.
    tags: [authentication, "${method}"]
    requirements: [Book 3 10.3, "Book 2 ${section}.4"]
    ics: ${method}
    matrix: *all-methods
    cases: [{ failed: true, missing: false }]
    card:
      extends: ${method}
      records: [{ sfi: 2, signed: true, tags: [5F28] }]
      rules: [{ when: { command: READ RECORD, p1: 01, p2: 14 }, response: 7005 5F28 02 0840 9000 }]
    payments: *reports

  - id: ${method}-${n}
    name: ${method} with ${what}
    description: The card is genuine, and the terminal's configuration decides whether it is trusted.
    tags: [authentication, "${method}"]
    requirements: ["Book 2 ${clause}"]
    ics: ["${method}", "${needs}"]
    matrix: { missing: false, method: [SDA, DDA, CDA] }
    cases:
      - { n: 32, clause: 11.2, failed: true, what: an expired CA key, needs: key-expiry, key: capk_list, value: expired-key }
      - { n: 33, clause: 5.1.2 and 6.1.2, failed: true, what: a revoked issuer certificate, needs: revocation, key: cr_list, value: revoked }
      - { n: 34, clause: 5.1.2 and 6.1.2, failed: false, what: another certificate revoked, needs: revocation, key: cr_list, value: revoked-other }
    poi_config: { emv_config: emv-contact, "${key}": "${value}" }
    card: ${method}
    payments: *reports

  - id: ODA-${n}
    name: ${what}
    description: The terminal must use the strongest method that both support, and note in the TSI whether it used any.
    tags: [authentication]
    requirements: [Book 3 10.3]
    ics: [sda, dda, cda, offline, set-capabilities]
    # Each method but the right one would fail, or would show in the commands.
    cases:
      - { n: 1, what: CDA is preferred to DDA and SDA, aip: 6D00, terminal: C8, spoil: static_signature, cda: true, tvr: 00, performed: true }
      - { n: 2, what: DDA is preferred to SDA, aip: 6C00, terminal: C8, spoil: static_signature, cda: false, tvr: 00, performed: true }
      - { n: 3, what: a terminal without CDA uses DDA, aip: 6D00, terminal: C0, spoil: dynamic_signature, cda: false, tvr: 08, performed: true }
      - { n: 4, what: a terminal with only SDA uses that, aip: 6D00, terminal: 80, spoil: static_signature, cda: false, tvr: 40, performed: true }
      - { n: 5, what: no method in common is noted, aip: 4C00, terminal: 48, spoil: static_signature, cda: false, tvr: 80, performed: false }
      - { n: 6, what: a card with no method is noted, aip: 0C00, terminal: C8, spoil: [], cda: false, tvr: 80, performed: false }
    poi_config: { override: { all: { 9F33: "E0F8${terminal}" } } }
    card: { extends: dda, tags: { 82: "${aip}" }, spoil: "${spoil}" }
    payments:
      - amount: 10.00
        expectations:
          authorization:
            transaction_data: { tags: { 9B: { bits: { offline data authentication was performed: "${performed}" } } } }
          card:
            sequence: [{ command: GENERATE AC, cda: "${cda}", tags: { 95: { mask: CC00000000, value: "${tvr}00000000" } } }]

  - id: CDA-${n}
    name: ${what}
    description: A cryptogram counts only if the signature that comes with it is right.
    tags: [authentication, CDA]
    requirements: [Book 2 6.6.2]
    ics: [cda, online, offline]
    cases:
      - { n: 41, what: a signed TC is approved, decision: [TC], spoil: [], last: TC, offline: true, outcome: APPROVED }
      - { n: 42, what: a TC with a forged signature is declined, decision: [TC], spoil: dynamic_signature, last: TC, offline: true, outcome: DECLINED }
      - { n: 43, what: a signed ARQC is approved online, decision: [ARQC, TC], spoil: [], last: TC, offline: false, outcome: APPROVED }
      - { n: 44, what: an ARQC with a forged signature is declined, decision: [ARQC, TC], spoil: dynamic_signature, last: AAC, offline: true, outcome: DECLINED }
    card: { extends: cda, decision: "${decision}", spoil: "${spoil}" }
    payments:
      - amount: 10.00
        issuer: { decision: approve, optional: "${offline}" }
        expectations:
          outcome_status: ${outcome}
          card: { sequence: [{ command: GENERATE AC, cryptogram: "${last}" }] }
