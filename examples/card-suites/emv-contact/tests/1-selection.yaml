# Application selection: Book 1, section 12. The terminal takes A0000000041010 and any AID that starts with it, and
# exactly A0000000043060. Tag 87 is an application's priority, and 01 is the highest.
tests:
  - id: SEL-${n}
    name: ${what}, by the ${method}
    description: Of the applications that both sides have, the first that can start is selected. Here that is ${aid}.
    tags: [selection]
    requirements: ["${clause}", Book 1 12.4]
    ics: ${ics}
    matrix: &both-methods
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
      - n: ${m}11
        what: a blocked match of a partial name is passed over
        applications: [{ tags: { 4F: A000000004101001 }, blocked: true }, { tags: { 4F: A000000004101002, 87: 02 } }]
        aid: A000000004101002
      - n: ${m}12
        what: the priority 14 is higher than 15
        applications: [{ tags: { 87: 0F } }, { tags: { 4F: A0000000043060, 87: 0E } }]
        aid: A0000000043060
      - n: ${m}13
        what: a name of 16 bytes matches
        applications: [{ tags: { 4F: A0000000041010010203040506070809 } }]
        aid: A0000000041010010203040506070809
      - n: ${m}14
        what: the reserved bits of a priority are ignored
        applications: [{ tags: { 87: 02 } }, { tags: { 4F: A0000000043060, 87: 71 } }]
        aid: A0000000043060
    card: &several { extends: basic, directory: "${directory}", applications: "${applications}" }
    payments: &selects
      - amount: 10.00
        issuer: { decision: approve, optional: true }
        expectations:
          outcome_status: APPROVED
          authorization: { transaction_data: { tags: { 84: "${aid}" } } }

  - id: SEL-${m}06
    name: an application that needs confirmation is passed over, by the ${method}
    description: A terminal that cannot ask the cardholder must not select an application that needs confirmation.
    tags: [selection]
    requirements: ["${clause}", Book 1 12.4]
    ics: ${ics}
    ics_not: [cardholder-selection]
    matrix: *both-methods
    cases:
      - applications: [{ tags: { 87: 81 } }, { tags: { 4F: A0000000043060, 87: 02 } }]
        aid: A0000000043060
    card: *several
    payments: *selects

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
            - &file-10 { when: { data: *pse }, response: 6F15 840E315041592E5359532E4444463031 A503 88010A 9000, optional: true }
            - { when: &its-record { command: READ RECORD, p2: 54 }, status: 6A83, optional: true }
      - { n: 24, what: a missing label, clause: Book 1 12.2.4, card: { extends: basic, without: [50] } }
      - { n: 74, what: a label that is too long, clause: Book 1 12.2.4, card: { extends: basic, tags: { 50: { text: ABCDEFGHIJKLMNOPQ } } } }
      - { n: 25, what: a missing priority, clause: Book 1 12.4, card: { extends: basic, without: [87] } }
      - { n: 26, what: an unknown tag in the FCI, clause: Book 1 11.3.4, card: { extends: basic, tags: { BF0C: DF7701AA } } }
      - { n: 27, what: the protocol T=0, clause: ISO/IEC 7816-3, card: { extends: basic, t0: true } }
      - n: 28
        what: an error from a record of the directory
        clause: Book 1 12.3.2
        card: { extends: basic, rules: [*file-10, { when: *its-record, status: 6985, optional: true }] }
      - n: 29
        what: a directory that does not parse
        clause: Book 1 12.3.2
        card: { extends: basic, rules: [*file-10, { when: *its-record, response: 7004 6109 4F07 9000, optional: true }] }
      - n: 30
        what: a directory with only an unknown application
        clause: Book 1 12.3.2
        card:
          extends: basic
          rules:
            - *file-10
            - { when: *its-record, instance: 1, response: 700F 610D 4F07A0000009991010 50024142 9000, optional: true }
            - { when: *its-record, status: 6A83, optional: true }
    card: ${card}
    payments: *selects

  - id: SEL-${n}
    name: no transaction starts if ${what}
    description: The terminal must end the session without asking for a cryptogram.
    tags: [selection]
    requirements: ["${clause}"]
    cases:
      - { n: 31, what: the only application is unknown, clause: Book 1 12.4, card: { extends: basic, tags: { 4F: A0000009991010 } } }
      - { n: 32, what: the only application is blocked, clause: Book 1 12.4, card: { extends: basic, blocked: true } }
      - { n: 34, what: the name is longer than an exact AID, clause: Book 1 12.3.1, card: { extends: basic, tags: { 4F: A000000004306001 } } }
      - { n: 35, what: the FCI has no name, clause: Book 1 12.4, card: { extends: basic, without: [84] } }
      - { n: 36, what: the FCI has another name, clause: Book 1 12.4, card: { extends: basic, tags: { 84: A0000009991010 } } }
      - { n: 73, what: the FCI has a longer name than the directory, clause: Book 1 12.4, card: { extends: basic, tags: { 84: A000000004101001 } } }
      - n: 37
        what: the card says that it is blocked
        clause: Book 1 12.3.2
        card: { extends: basic, rules: [{ when: { command: SELECT }, instance: 1, status: 6A81 }] }
      - n: 38
        what: the only application refuses to start
        clause: Book 3 10.1
        card: { extends: basic, rules: [{ when: { command: GET PROCESSING OPTIONS }, status: 6985 }] }
      - n: 39
        what: the card answers the first AID with 6A81
        clause: Book 1 12.3.3
        card: { extends: basic, directory: false, rules: [{ when: { data: A000000004xxxx }, instance: 1, status: 6A81 }] }
      - n: 40
        what: the FCI does not parse
        clause: Book 1 12.4
        card: { extends: basic, rules: [{ when: { data: A0000000041010 }, response: 6F0D 8407A0000000041010 A502 5005 9000 }] }
    card: ${card}
    payments: &starts-nothing
      - amount: 10.00
        expectations:
          outcome_status: [END APPLICATION, TRY ANOTHER INTERFACE]
          card: { sequence: [{ command: SELECT }], never: [{ command: GENERATE AC }] }

  - id: SEL-33
    name: no transaction starts if the only application needs confirmation
    description: A terminal that cannot ask the cardholder must not select an application that needs confirmation.
    tags: [selection]
    requirements: [Book 1 12.4]
    ics_not: [cardholder-selection]
    card: { extends: basic, tags: { 87: 81 } }
    payments: *starts-nothing

  - id: SEL-41
    name: an application that fails its final SELECT is passed over
    description: The terminal must remove that application from its candidates, and select the other.
    tags: [selection]
    requirements: [Book 1 12.4, Book 1 11.3.2]
    # The rule is optional, because a terminal need not select again what it has just selected.
    card:
      extends: basic
      directory: false
      applications: [{}, { tags: { 4F: A0000000043060, 87: 02 } }]
      rules: [{ when: { data: A0000000041010, p2: 00 }, instance: 2, status: 6A82, optional: true }]
    payments:
      - amount: 10.00
        issuer: { optional: true }
        expectations: { outcome_status: APPROVED }

  - id: SEL-42
    name: every entry of every record of the directory counts
    description: The first record is empty, and the last entry of the second has the highest priority.
    tags: [selection]
    requirements: [Book 1 12.3.2]
    ics: [directory]
    cases: [{ aid: A0000000043060 }]
    card:
      extends: basic
      applications: [{ tags: { 87: 02 } }, { tags: { 4F: A0000000043060 } }]
      rules:
        - *file-10
        - { when: *its-record, instance: 1, response: 7000 9000, optional: true }
        - when: { command: READ RECORD, p1: 02, p2: 54 }
          response: 7022 610F 4F07A0000000041010 500141 870102 610F 4F07A0000000043060 500142 870101 9000
          optional: true
        - { when: *its-record, status: 6A83, optional: true }
    payments: *selects

  - id: SEL-43
    name: an error in the directory discards what was found in it
    description: The first record names one application and the second gives an error, so the list of AIDs decides.
    tags: [selection]
    requirements: [Book 1 12.3.2]
    ics: [directory]
    cases: [{ aid: A0000000041010 }]
    card:
      extends: basic
      applications: [{}, { tags: { 4F: A0000000043060, 87: 02 } }]
      rules:
        - *file-10
        - { when: *its-record, instance: 1, response: 7011 610F 4F07A0000000043060 500142 870102 9000, optional: true }
        - { when: *its-record, status: 6985, optional: true }
    payments: *selects

  - id: SEL-${n}
    name: ${what}
    description: The terminal must start the transaction with the application that the cardholder chooses or confirms.
    tags: [selection]
    requirements: [Book 1 12.4]
    ics: [cardholder, cardholder-selection]
    cases:
      - { n: 71, what: the cardholder's choice wins over the priority, first: 01, second: 02 }
      - { n: 72, what: an application that needs confirmation is used once it has it, first: 01, second: 82 }
    card:
      extends: basic
      applications:
        - { tags: { 87: "${first}" } }
        - { tags: { 4F: A0000000043060, 87: "${second}", 9F38: 9F1A02 } }
    payments:
      - amount: 10.00
        cardholder: { choose: A0000000043060 }
        expectations:
          # Only the second application asks for the country.
          card: { sequence: [{ command: GET PROCESSING OPTIONS, instance: 1, data: 83020250 }] }
