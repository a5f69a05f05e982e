# Processing restrictions: Book 3, section 10.4. The date is 15 June 2030, and the terminal is in France (0250).
tests:
  - id: RES-${n}
    name: ${what}
    description: In the TVR that the card is sent, `${bit}` must be ${set}.
    tags: [restrictions]
    requirements: ["Book 3 ${clause}"]
    cases:
      - { n: 01, clause: 10.4.1, bit: &version card and terminal have different application versions, set: false, what: equal versions agree, tags: { 9F08: 0002 } }
      - { n: 02, clause: 10.4.1, bit: *version, set: true, what: a newer card is noted, tags: { 9F08: 0003 } }
      - { n: 03, clause: 10.4.1, bit: *version, set: true, what: an older card is noted, tags: { 9F08: 0001 } }
      - { n: 04, clause: 10.4.3, bit: &expired expired application, set: true, what: a card that expired yesterday is noted, tags: { 5F24: 300614 } }
      - { n: 05, clause: 10.4.3, bit: *expired, set: false, what: a card is valid on its last day, tags: { 5F24: 300615 } }
      - { n: 06, clause: 10.4.3, bit: *expired, set: false, what: a card that expires in 2049 is valid, tags: { 5F24: 491231 } }
      - { n: 07, clause: 10.4.3, bit: *expired, set: true, what: a card that expired in 2000 is noted, tags: { 5F24: 001231 } }
      - { n: 08, clause: 10.4.3, bit: &early application not yet effective, set: true, what: a card that starts tomorrow is noted, tags: { 5F25: 300616 } }
      - { n: 09, clause: 10.4.3, bit: *early, set: false, what: a card is valid on its first day, tags: { 5F25: 300615 } }
      - { n: 10, clause: 10.4.3, bit: *early, set: false, what: a card that started in 2000 is valid, tags: { 5F25: 001231 } }
      - { n: 15, clause: 10.4.1, bit: *version, set: true, what: a version that differs in its first byte is noted, tags: { 9F08: 0102 } }
      - { n: 16, clause: 10.4.3, bit: *early, set: true, what: a card that starts in January of next year is noted, tags: { 5F25: 310101 } }
      - { n: 17, clause: 10.4.3, bit: *expired, set: false, what: a card that expires in January of next year is valid, tags: { 5F24: 310101 } }
    card: { extends: basic, tags: "${tags}" }
    payments:
      - amount: 10.00
        trd: { 9A: 300615 }
        expectations:
          card: { sequence: [{ command: GENERATE AC, tags: { 95: { bits: { "${bit}": "${set}" } } } }] }

  - id: RES-${n}
    name: a card without ${what} is not restricted by it
    description: The check that needs this value must be left out.
    tags: [restrictions]
    requirements: ["Book 3 ${clause}"]
    cases:
      - { n: 11, clause: 10.4.1, what: a version, tag: 9F08, tags: {} }
      - { n: 12, clause: 10.4.3, what: an effective date, tag: 5F25, tags: {} }
      - { n: 13, clause: 10.4.2, what: usage control, tag: 9F07, tags: {} }
      - { n: 14, clause: 10.4.2, what: a country, tag: 5F28, tags: { 9F07: 0300 } }
    card: { extends: basic, without: "${tag}", tags: "${tags}" }
    payments:
      - amount: 10.00
        expectations:
          card: { sequence: [{ command: GENERATE AC, tags: { 95: { mask: 00F0000000, value: 0000000000 } } }] }

  - id: AUC-${n}
    name: ${what}
    description: The card's usage control is ${auc}, and so `service not allowed` must be ${refused}.
    tags: [restrictions]
    requirements: [Book 3 10.4.2]
    ics: ${ics}
    cases:
      - { n: 01, what: a domestic purchase is allowed, type: 00, country: 0250, auc: 2900, refused: false, ics: [] }
      - { n: 02, what: a domestic purchase is refused, type: 00, country: 0250, auc: D7C0, refused: true, ics: [] }
      - { n: 03, what: an international purchase is allowed, type: 00, country: 0840, auc: 1500, refused: false, ics: [] }
      - { n: 04, what: an international purchase is refused, type: 00, country: 0840, auc: EBC0, refused: true, ics: [] }
      - { n: 05, what: a card for ATMs only is refused, type: 00, country: 0250, auc: FEC0, refused: true, ics: [attended] }
      - { n: 06, what: domestic cash is allowed, type: 01, country: 0250, auc: 8300, refused: false, ics: [cash] }
      - { n: 07, what: domestic cash is refused, type: 01, country: 0250, auc: 7FC0, refused: true, ics: [cash] }
      - { n: 08, what: international cash is allowed, type: 01, country: 0840, auc: 4300, refused: false, ics: [cash] }
      - { n: 09, what: international cash is refused, type: 01, country: 0840, auc: BFC0, refused: true, ics: [cash] }
    card: &restricted { extends: basic, tags: { 9F07: "${auc}", 5F28: "${country}" } }
    payments:
      - amount: 10.00
        trd: { 9C: "${type}" }
        expectations: &refuses
          card: { sequence: [{ command: GENERATE AC, tags: { 95: { bits: { service not allowed for the card product: "${refused}" } } } }] }

  - id: AUC-${n}
    name: ${what}
    description: The card's usage control is ${auc}, and so `service not allowed` must be ${refused}.
    tags: [restrictions]
    requirements: [Book 3 10.4.2]
    ics: [cashback]
    cases:
      - { n: 11, what: domestic cashback is allowed, country: 0250, auc: FF80, refused: false }
      - { n: 12, what: domestic cashback is refused, country: 0250, auc: FF40, refused: true }
      - { n: 13, what: international cashback is allowed, country: 0840, auc: FF40, refused: false }
      - { n: 14, what: international cashback is refused, country: 0840, auc: FF80, refused: true }
    card: *restricted
    payments:
      - amount: 30.00
        trd: { 9C: 09, 9F03: 000000002000 }
        expectations: *refuses

  - id: AUC-10
    name: a card for ATMs only is refused although it has no country
    description: The kind of terminal is checked whether or not the card has a country.
    tags: [restrictions]
    requirements: [Book 3 10.4.2]
    ics: [attended]
    cases: [{ refused: true }]
    card: { extends: basic, tags: { 9F07: FEC0 }, without: 5F28 }
    payments:
      - amount: 10.00
        expectations: *refuses

  - id: AUC-${n}
    name: ${what}
    description: The card's usage control is ${auc}, and so `service not allowed` must be ${refused}.
    tags: [restrictions]
    requirements: [Book 3 10.4.2]
    ics: [cash, online, set-capabilities]
    cases:
      - { n: 21, what: an ATM allows a card for ATMs only, country: 0250, auc: FEC0, refused: false }
      - { n: 22, what: an ATM refuses a card that is not for ATMs, country: 0250, auc: FDC0, refused: true }
    poi_config: { override: { all: { 9F35: 14, 9F40: 8000F0A001 } } }
    card: *restricted
    payments:
      - amount: 10.00
        trd: { 9C: 01 }
        issuer: { optional: true }
        expectations: *refuses

  - id: AUC-23
    name: a bank's unattended terminal without cash is no ATM
    description: Only a terminal of the types 14 to 16 that can give cash is an ATM, so a card for ATMs only is refused.
    tags: [restrictions]
    requirements: [Book 3 10.4.2]
    ics: [online, set-capabilities]
    cases: [{ country: 0250, auc: FEC0, refused: true }]
    poi_config: { override: { all: { 9F35: 14, 9F40: 7000F0A001 } } }
    card: *restricted
    payments:
      - amount: 10.00
        issuer: { optional: true }
        expectations: *refuses
