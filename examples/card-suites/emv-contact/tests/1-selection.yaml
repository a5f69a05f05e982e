# Application selection: Book 1, section 12. The terminal takes A0000000041010 and any AID that starts with it, and
# exactly A0000000043060. Tag 87 is an application's priority, and 01 is the highest.
tests:
  - id: SEL-${n}
    name: ${what}, by the ${method}
    description: The terminal must make the payment with the application ${aid}.
    tags: [selection]
    requirements: ["${clause}", Book 1 12.4]
    ics: ${ics}
    ics_not: [cardholder-selection]
    matrix:
      method:
        - { method: directory, m: D, directory: true, ics: [directory], clause: Book 1 12.3.2 }
        - { method: list of AIDs, m: L, directory: false, ics: [], clause: Book 1 12.3.3 }
    cases:
      - n: ${m}01
        what: the only application is selected
        applications: [{}]
        aid: A0000000041010
      - n: ${m}02
        what: an unknown application is passed over
        applications: [{ tags: { 4F: A0000009991010 } }, { tags: { 87: 02 } }]
        aid: A0000000041010
      - n: ${m}03
        what: the higher priority wins when it comes first
        applications: [{}, { tags: { 4F: A0000000043060, 87: 02 } }]
        aid: A0000000041010
      - n: ${m}04
        what: the higher priority wins when it comes last
        applications: [{ tags: { 87: 02 } }, { tags: { 4F: A0000000043060 } }]
        aid: A0000000043060
      - n: ${m}05
        what: a blocked application is passed over
        applications: [{ blocked: true }, { tags: { 4F: A0000000043060, 87: 02 } }]
        aid: A0000000043060
      - n: ${m}06
        what: an application that needs confirmation is passed over
        applications: [{ tags: { 87: 81 } }, { tags: { 4F: A0000000043060, 87: 02 } }]
        aid: A0000000043060
      - n: ${m}07
        what: a partial name matches
        applications: [{ tags: { 4F: A000000004101001 } }]
        aid: A000000004101001
      - n: ${m}08
        what: the second match of a partial name is found
        applications: [{ tags: { 4F: A000000004101001, 87: 02 } }, { tags: { 4F: A000000004101002 } }]
        aid: A000000004101002
      - n: ${m}09
        what: a longer name does not match an exact AID
        applications: [{ tags: { 4F: A000000004306001 } }, { tags: { 87: 02 } }]
        aid: A0000000041010
      - n: ${m}10
        what: an application that refuses to start is passed over
        applications:
          - { rules: [{ when: { command: GET PROCESSING OPTIONS }, status: 6985 }] }
          - { tags: { 4F: A0000000043060, 87: 02 } }
        aid: A0000000043060
    card: { extends: basic, directory: "${directory}", applications: "${applications}" }
    payments: &selects
      - amount: 10.00
        issuer: { decision: approve, optional: true }
        expectations:
          outcome_status: APPROVED
          authorization: { transaction_data: { tags: { 84: "${aid}" } } }
          card: { agrees: true }

  - id: SEL-${n}
    name: ${what} does not prevent selection
    description: The terminal must find the card's only application, and make the payment.
    tags: [selection]
    requirements: ["${clause}"]
    matrix: { aid: A0000000041010 }
    # The rules are optional, because a terminal need not use the directory.
    cases:
      - n: 21
        what: a blocked directory
        clause: Book 1 12.3.2
        card: { extends: basic, rules: [{ when: { data: &pse 315041592E5359532E4444463031 }, status: 6283, optional: true }] }
      - n: 22
        what: an error from the directory
        clause: Book 1 12.3.2
        card: { extends: basic, rules: [{ when: { data: *pse }, status: 6985, optional: true }] }
      - n: 23
        what: an empty directory
        clause: Book 1 12.3.2
        # This directory names file 10, of which the card has no record.
        card:
          extends: basic
          rules:
            - { when: { data: *pse }, response: 6F15 840E315041592E5359532E4444463031 A503 88010A 9000, optional: true }
            - { when: { command: READ RECORD, p2: 54 }, status: 6A83, optional: true }
      - { n: 24, what: a missing label, clause: Book 1 12.2.4, card: { extends: basic, without: [50] } }
      - { n: 25, what: a missing priority, clause: Book 1 12.4, card: { extends: basic, without: [87] } }
      - { n: 26, what: an unknown tag in the FCI, clause: Book 1 11.3.4, card: { extends: basic, tags: { BF0C: DF7701AA } } }
      - { n: 27, what: the protocol T=0, clause: "ISO/IEC 7816-3, T=0", card: { extends: basic, t0: true } }
    card: ${card}
    payments: *selects

  - id: SEL-${n}
    name: no transaction starts if ${what}
    description: The terminal must end the session without asking for a cryptogram.
    tags: [selection]
    requirements: ["${clause}"]
    ics_not: [cardholder-selection]
    cases:
      - { n: 31, what: the only application is unknown, clause: Book 1 12.4, card: { extends: basic, tags: { 4F: A0000009991010 } } }
      - { n: 32, what: the only application is blocked, clause: Book 1 12.4, card: { extends: basic, blocked: true } }
      - { n: 33, what: the only application needs confirmation, clause: Book 1 12.4, card: { extends: basic, tags: { 87: 81 } } }
      - { n: 34, what: the name is longer than an exact AID, clause: Book 1 12.3.1, card: { extends: basic, tags: { 4F: A000000004306001 } } }
      - { n: 35, what: the FCI has no name, clause: Book 1 12.4, card: { extends: basic, without: [84] } }
      - { n: 36, what: the FCI has another name, clause: Book 1 12.4, card: { extends: basic, tags: { 84: A0000009991010 } } }
      - n: 37
        what: the card says that it is blocked
        clause: Book 1 12.3.2
        card: { extends: basic, rules: [{ when: { command: SELECT }, instance: 1, status: 6A81 }] }
      - n: 38
        what: the only application refuses to start
        clause: Book 3 10.1
        card: { extends: basic, rules: [{ when: { command: GET PROCESSING OPTIONS }, status: 6985 }] }
    card: ${card}
    payments:
      - amount: 10.00
        expectations:
          outcome_status: [END APPLICATION, TRY ANOTHER INTERFACE]
          card: { sequence: [{ command: SELECT }], never: [{ command: GENERATE AC }] }
