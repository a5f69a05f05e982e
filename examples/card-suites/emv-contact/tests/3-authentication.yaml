# Offline data authentication: Book 2, sections 5 and 6, and Book 3, section 10.3. The date is 15 June 2030.
tests:
  - id: ${method}-${n}
    name: ${method} with ${what}
    description: The card is genuine, so ${method} must not fail.
    tags: [authentication, "${method}"]
    requirements: [Book 3 10.3, "Book 2 ${section}.${clause}"]
    ics: ${method}
    matrix:
      method:
        - { method: SDA, section: 5 }
        - { method: DDA, section: 6 }
        - { method: CDA, section: 6 }
    cases:
      - { n: 01, clause: 1, what: a genuine card, key: spoil, value: [] }
      - { n: 09, clause: 4, what: no tag list, key: without, value: 9F4A }
      - { n: 14, clause: 3, what: an issuer certificate in its last month, key: issuer_certificate_expiry, value: 0630 }
      - { n: 15, clause: 4, what: a card certificate in its last month, key: icc_certificate_expiry, value: 0630 }
      - { n: 16, clause: 4, what: a signed record in file 11, key: records, value: [{ sfi: 11, signed: true, data: 7004 DF77 01 AA }] }
      - { n: 37, clause: 4, what: padding in a signed record, key: records, value: [{ sfi: 3, signed: true, data: 7007 00 DF77 01 AA 0000 }] }
      - n: 17
        clause: 4
        what: two signed records before one that is not
        key: records
        value: [{ sfi: 3, signed: true, tags: [5F28] }, { sfi: 3, signed: true, data: 708104 DF77 01 AA }, { sfi: 3, tags: [5F20] }]
    card: &card { extends: "${method}", "${key}": "${value}" }
    payments: &succeeds
      - amount: 10.00
        trd: { 9A: 300615 }
        issuer: { decision: approve, optional: true }
        expectations:
          authorization: { transaction_data: { tags: { 95: { bits: { "${method} failed": false, ICC data missing: false } } } } }

  - id: ${method}-${n}
    name: ${method} with ${what}
    description: ${method} must fail, and the TVR must say so, and whether the card's data is missing.
    tags: [authentication, "${method}"]
    requirements: [Book 3 10.3, "Book 2 ${section}.${clause}"]
    ics: ${ics}
    # A terminal that always goes online need not ask for a CDA signature.
    matrix: &all-methods
      method:
        - { method: SDA, section: 5, ics: [sda] }
        - { method: DDA, section: 6, ics: [dda] }
        - { method: CDA, section: 6, ics: [cda, offline] }
    cases:
      - { n: 02, clause: 2, missing: false, what: an unknown CA key, key: tags, value: { 8F: 55 } }
      - { n: 03, clause: 3, missing: false, what: a forged issuer certificate, key: spoil, value: issuer_certificate }
      - { n: 04, clause: 3, missing: false, what: an issuer certificate that expired last month, key: issuer_certificate_expiry, value: 0530 }
      - { n: 05, clause: 3, missing: false, what: an issuer certificate of the wrong length, key: tags, value: { 90: 6A02 } }
      - { n: 06, clause: 3, missing: false, what: an altered issuer exponent, key: tags, value: { 9F32: 010001 } }
      - { n: 07, clause: 3, missing: false, what: an altered issuer remainder, key: tags, value: { 92: 01020304 } }
      - { n: 08, clause: 4, missing: false, what: a tag list that has more than the AIP, key: tags, value: { 9F4A: 82 5A } }
      - { n: 19, clause: 4, missing: false, what: a signed record in file 11 without tag 70, key: records, value: [{ sfi: 11, signed: true, data: DF77 01 AA }] }
      - { n: 18, clause: 3, missing: false, what: an issuer certificate that expired last year, key: issuer_certificate_expiry, value: 1229 }
      - { n: 61, clause: 3, missing: false, what: an issuer certificate of a wrong length, key: spoil, value: issuer_certificate.length }
      - { n: 62, clause: 3, missing: false, what: an issuer certificate with a wrong header, key: spoil, value: issuer_certificate.header }
      - { n: 63, clause: 3, missing: false, what: an issuer certificate with a wrong trailer, key: spoil, value: issuer_certificate.trailer }
      - { n: 64, clause: 3, missing: false, what: an issuer certificate of another format, key: spoil, value: issuer_certificate.format }
      - { n: 65, clause: 3, missing: false, what: an issuer certificate for an unknown key algorithm, key: spoil, value: issuer_certificate.algorithm }
      - { n: 66, clause: 3, missing: false, what: an issuer certificate with an unknown hash algorithm, key: spoil, value: issuer_certificate.hash_algorithm }
      - { n: 67, clause: 3, missing: false, what: an issuer certificate for another issuer, key: spoil, value: issuer_certificate.issuer_identifier }
    card: *card
    payments: &fails
      - amount: 10.00
        trd: { 9A: 300615 }
        issuer: { decision: approve, optional: true }
        expectations:
          authorization: { transaction_data: { tags: { 95: { bits: { "${method} failed": true, ICC data missing: "${missing}" } } } } }

  - id: ${method}-${n}
    name: ${method} with no ${what}
    description: Without its ${what}, ${method} must fail, and the TVR must say that the card's data is missing.
    tags: [authentication, "${method}"]
    requirements: [Book 3 7.5]
    ics: ${ics}
    matrix:
      method:
        - { method: SDA, ics: [sda] }
        - { method: DDA, ics: [dda] }
        - { method: CDA, ics: [cda, offline] }
      exclude:
        - { method: SDA, what: card certificate }
        - { method: SDA, what: card exponent }
        - { method: SDA, what: card remainder }
        - { method: DDA, what: signature }
        - { method: CDA, what: signature }
    cases:
      - { n: 10, missing: true, what: CA key index, tag: 8F }
      - { n: 11, missing: true, what: issuer certificate, tag: 90 }
      - { n: 12, missing: true, what: issuer exponent, tag: 9F32 }
      - { n: 13, missing: true, what: issuer remainder, tag: 92 }
      - { n: 22, missing: true, what: signature, tag: 93 }
      - { n: 24, missing: true, what: card certificate, tag: 9F46 }
      - { n: 25, missing: true, what: card exponent, tag: 9F47 }
      - { n: 26, missing: true, what: card remainder, tag: 9F48 }
    card: { extends: "${method}", without: "${tag}" }
    payments: *fails

  - id: ${method}-${n}
    name: ${method} with ${what}
    description: ${method} must fail, and the TVR must say so, and whether the card's data is missing.
    tags: [authentication, "${method}"]
    requirements: [Book 3 10.3, "Book 2 ${clause}"]
    ics: ${ics}
    matrix:
      method:
        - { method: DDA, ics: [dda] }
        - { method: CDA, ics: [cda, offline] }
    cases:
      - { n: 21, clause: 6.4, missing: false, what: a forged card certificate, key: spoil, value: icc_certificate }
      - { n: 22, clause: 6.4, missing: false, what: a card certificate that expired last month, key: icc_certificate_expiry, value: 0530 }
      - { n: 23, clause: 6.4, missing: false, what: an altered card exponent, key: tags, value: { 9F47: 010001 } }
      - { n: 71, clause: 6.4, missing: false, what: a card certificate of a wrong length, key: spoil, value: icc_certificate.length }
      - { n: 72, clause: 6.4, missing: false, what: a card certificate with a wrong header, key: spoil, value: icc_certificate.header }
      - { n: 73, clause: 6.4, missing: false, what: a card certificate with a wrong trailer, key: spoil, value: icc_certificate.trailer }
      - { n: 74, clause: 6.4, missing: false, what: a card certificate of another format, key: spoil, value: icc_certificate.format }
      - { n: 75, clause: 6.4, missing: false, what: a card certificate for an unknown key algorithm, key: spoil, value: icc_certificate.algorithm }
      - { n: 76, clause: 6.4, missing: false, what: a card certificate with an unknown hash algorithm, key: spoil, value: icc_certificate.hash_algorithm }
      - { n: 77, clause: 6.4, missing: false, what: a card certificate for another PAN, key: spoil, value: icc_certificate.pan }
    card: *card
    payments: *fails

  - id: ${method}-${n}
    name: ${method} with ${what}
    description: ${method} must fail, and the TVR must say so, and whether the card's data is missing.
    tags: [authentication, "${method}"]
    requirements: ["Book 2 ${clause}"]
    ics: sda
    matrix: { method: SDA }
    cases:
      - { n: 21, clause: 5.4, missing: false, what: a forged signature, key: spoil, value: static_signature }
      - { n: 81, clause: 5.4, missing: false, what: a signature of a wrong length, key: spoil, value: static_signature.length }
      - { n: 82, clause: 5.4, missing: false, what: a signature with a wrong header, key: spoil, value: static_signature.header }
      - { n: 83, clause: 5.4, missing: false, what: a signature with a wrong trailer, key: spoil, value: static_signature.trailer }
      - { n: 84, clause: 5.4, missing: false, what: a signature of another format, key: spoil, value: static_signature.format }
      - { n: 85, clause: 5.4, missing: false, what: a signature with an unknown hash algorithm, key: spoil, value: static_signature.hash_algorithm }
    card: *card
    payments: *fails

  - id: ${method}-${n}
    name: ${method} with ${what}
    description: ${method} must fail, and the TVR must say so, and whether the card's data is missing.
    tags: [authentication, "${method}"]
    requirements: ["Book 2 ${clause}"]
    ics: ${ics}
    matrix:
      method:
        - { method: DDA, clause: 6.5.2, ics: [dda] }
        - { method: CDA, clause: 6.6.2, ics: [cda, offline] }
      exclude: [{ method: DDA, n: 87 }, { method: DDA, n: 88 }]
    cases:
      - { n: 27, missing: false, what: a forged signature, key: spoil, value: dynamic_signature }
      - { n: 81, missing: false, what: a signature of a wrong length, key: spoil, value: dynamic_signature.length }
      - { n: 82, missing: false, what: a signature with a wrong header, key: spoil, value: dynamic_signature.header }
      - { n: 83, missing: false, what: a signature with a wrong trailer, key: spoil, value: dynamic_signature.trailer }
      - { n: 84, missing: false, what: a signature of another format, key: spoil, value: dynamic_signature.format }
      - { n: 85, missing: false, what: a signature with an unknown hash algorithm, key: spoil, value: dynamic_signature.hash_algorithm }
      - { n: 86, missing: false, what: a signature over another unpredictable number, key: spoil, value: dynamic_signature.unpredictable_number }
      - { n: 87, missing: false, what: a signature for another type of cryptogram, key: spoil, value: dynamic_signature.cryptogram_information }
      - { n: 88, missing: false, what: a signature over other transaction data, key: spoil, value: dynamic_signature.transaction_data_hash }
    card: *card
    payments: *fails

  - id: DDA-28
    name: DDA with a DDOL without the unpredictable number
    description: DDA must fail if the card's DDOL does not ask for the unpredictable number.
    tags: [authentication, DDA]
    requirements: [Book 2 6.5.1]
    ics: dda
    cases: [{ method: DDA, missing: false }]
    card: { extends: dda, tags: { 9F49: 9A03 } }
    payments: *fails

  - id: DDA-29
    name: DDA with the terminal's default DDOL
    description: If the card has no DDOL, the terminal must use its own.
    tags: [authentication, DDA]
    requirements: [Book 2 6.5.1]
    ics: dda
    cases: [{ method: DDA }]
    card: { extends: dda, without: 9F49 }
    payments: *succeeds

  - id: ${method}-31
    name: ${method} with a record that was altered after signing
    description: The card gives another country than the one that its issuer signed, so ${method} must fail.
    tags: [authentication, "${method}"]
    requirements: [Book 3 10.3, "Book 2 ${section}.4"]
    ics: ${ics}
    matrix: *all-methods
    cases: [{ missing: false }]
    card:
      extends: ${method}
      records: [{ sfi: 2, signed: true, tags: [5F28] }]
      rules: [{ when: { command: READ RECORD, p1: 01, p2: 14 }, response: 7005 5F28 02 0840 9000 }]
    payments: *fails

  - id: ${method}-32
    name: ${method} with an expired CA key
    description: The terminal must not use a CA key after its last day, so ${method} must fail.
    tags: [authentication, "${method}"]
    requirements: [Book 2 11.2]
    ics: ${ics}
    matrix: { missing: false }
    cases:
      - { method: SDA, ics: [sda, key-expiry] }
      - { method: DDA, ics: [dda, key-expiry] }
      - { method: CDA, ics: [cda, key-expiry, offline] }
    poi_config: { emv_config: emv-contact, capk_list: expired-key }
    card: ${method}
    payments: *fails

  - id: ${method}-33
    name: ${method} with a revoked issuer certificate
    description: The certificate is in the terminal's revocation list, so ${method} must fail.
    tags: [authentication, "${method}"]
    requirements: ["Book 2 ${clause}"]
    ics: ${ics}
    matrix: { missing: false }
    cases:
      - { method: SDA, clause: 5.1.2, ics: [sda, revocation] }
      - { method: DDA, clause: 6.1.2, ics: [dda, revocation] }
      - { method: CDA, clause: 6.1.2, ics: [cda, revocation, offline] }
    poi_config: { emv_config: emv-contact, cr_list: revoked }
    card: ${method}
    payments: *fails

  - id: ${method}-34
    name: ${method} with another certificate revoked
    description: The revocation list has only other serial numbers, indexes and RIDs, so ${method} must not fail.
    tags: [authentication, "${method}"]
    requirements: ["Book 2 ${clause}"]
    ics: ["${method}", revocation]
    cases: [{ method: SDA, clause: 5.1.2 }, { method: DDA, clause: 6.1.2 }, { method: CDA, clause: 6.1.2 }]
    poi_config: { emv_config: emv-contact, cr_list: revoked-other }
    card: ${method}
    payments: *succeeds

  - id: ${method}-35
    name: ${method} with long keys, the exponent 65537 and no remainders
    description: The terminal must take every length and both exponents that the books allow.
    tags: [authentication, "${method}"]
    requirements: ["Book 2 ${section}.1"]
    ics: ${method}
    cases: [{ method: SDA, section: 5, aip: 4C00 }, { method: DDA, section: 6, aip: 2C00 }, { method: CDA, section: 6, aip: 0D00 }]
    poi_config: { emv_config: emv-contact, capk_list: other-key }
    card: &other-keys { extends: other-keys, tags: { 82: "${aip}" } }
    payments: *succeeds

  - id: SDA-36
    name: SDA with a CA key that is for another RID
    description: A CA key is found by its RID and its index together, so SDA must fail.
    tags: [authentication, SDA]
    requirements: [Book 2 5.2]
    ics: sda
    cases: [{ method: SDA, aip: 4C00, missing: false }]
    poi_config: { emv_config: emv-contact, capk_list: other-rid }
    card: *other-keys
    payments: *fails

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
      - { n: 7, what: a terminal with no method notes that, aip: 6D00, terminal: 00, spoil: static_signature, cda: false, tvr: 80, performed: false }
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
    requirements: [Book 2 6.6, Book 2 6.6.2, Book 4 6.3.2.1]
    ics: [cda, online, offline]
    cases:
      - { n: 41, what: a signed TC is approved, decision: [TC], spoil: [], last: TC, offline: true, outcome: APPROVED }
      - { n: 42, what: a TC with a forged signature is declined, decision: [TC], spoil: dynamic_signature, last: TC, offline: true, outcome: DECLINED }
      - { n: 43, what: a signed ARQC is approved online, decision: [ARQC, TC], spoil: [], last: TC, offline: false, outcome: APPROVED }
      - { n: 44, what: an ARQC with a forged signature is declined, decision: [ARQC, TC], spoil: dynamic_signature, last: AAC, offline: true, outcome: DECLINED }
      - { n: 45, what: an AAC needs no signature, decision: [AAC], spoil: [], last: TC, offline: true, outcome: DECLINED }
      - { n: 46, what: an ARQC signed over other data is declined, decision: [ARQC, TC], spoil: first_signature.transaction_data_hash, last: AAC, offline: true, outcome: DECLINED }
    card: { extends: cda, decision: "${decision}", spoil: "${spoil}" }
    payments:
      - amount: 10.00
        issuer: { decision: approve, optional: "${offline}" }
        expectations:
          outcome_status: ${outcome}
          card: { sequence: [{ command: GENERATE AC, cryptogram: "${last}" }] }

  - id: CDA-${n}
    name: a second TC with ${what} is ${outcome}
    description: If the issuer is not reached, the terminal must ask for a signed TC, and verify the signature.
    tags: [authentication, CDA]
    requirements: [Book 2 6.6, Book 2 6.6.2]
    ics: [cda, online, offline]
    cases:
      - { n: 51, what: a right signature, spoil: [], outcome: approved }
      - { n: 52, what: a forged signature, spoil: second_signature, outcome: declined }
      - { n: 53, what: a signature over other transaction data, spoil: second_signature.transaction_data_hash, outcome: declined }
      - { n: 54, what: a signature for another type of cryptogram, spoil: second_signature.cryptogram_information, outcome: declined }
      - { n: 55, what: a signature over another unpredictable number, spoil: second_signature.unpredictable_number, outcome: declined }
    # The signatures also cover the data of the PDOL.
    card: { extends: cda, decision: [ARQC, TC], tags: { 9F38: 9F1A02 }, spoil: "${spoil}" }
    payments:
      - amount: 10.00
        issuer: { decision: unreachable }
        expectations: { outcome_status: "${outcome}" }

  - id: CDA-${n}
    name: ${what}
    description: The terminal asks for a signature only with a TC or an ARQC, and only if CDA has not failed before.
    tags: [authentication, CDA]
    requirements: [Book 2 6.6]
    ics: [cda]
    cases:
      - { n: 56, what: a request for an AAC is not for a signature, tags: { 5F24: 200131, 9F0E: 0040000000 } }
      - { n: 57, what: no signature is asked for without the CA key, tags: { 8F: 55 } }
    card: { extends: cda, tags: "${tags}" }
    payments:
      - amount: 10.00
        expectations: { card: { sequence: [{ command: GENERATE AC, cda: false }] } }

  - id: CDA-47
    name: the terminal itself asks for the ARQC
    description: If it asks for no signature with it, only the first TVR must say that authentication was not performed.
    tags: [authentication, CDA]
    requirements: [Book 2 6.6]
    ics: [cda, online]
    card: { extends: cda, tags: { 9F0F: 0000008000 } }
    payments:
      - amount: 150.00
        issuer: { decision: approve }
        expectations:
          outcome_status: APPROVED
          card: { sequence: [{ command: GENERATE AC, cryptogram: ARQC }, { command: GENERATE AC, cryptogram: TC }] }

  - id: CDA-58
    name: a TC without the signature that was asked for is not approved
    description: The terminal must decline the payment, or end it.
    tags: [authentication, CDA]
    requirements: [Book 2 6.6.2]
    ics: [cda, offline]
    card: { extends: cda, rules: [{ when: { command: GENERATE AC }, response: 7714 9F270140 9F36020001 9F2608A1A2A3A4A5A6A7A8 9000 }] }
    payments:
      - amount: 10.00
        expectations: { outcome_status: [DECLINED, END APPLICATION, TRY ANOTHER INTERFACE] }
