# Terminal risk management and action analysis: Book 3, sections 9.3 and 10.6 to 10.8. The floor limit is 100.00.
tests:
  - id: FLOOR-${n}
    name: ${amount} against a floor limit of ${limit}
    description: An amount that is equal to the floor limit, or above it, must set `floor limit exceeded`, whatever the AIP says.
    tags: [risk]
    requirements: [Book 3 10.6, Book 3 10.6.1]
    ics: [offline]
    cases:
      - { n: 2, amount: 100.00, limit: 100.00, binary: 00002710, aip: 0C00 }
      - { n: 3, amount: 100.01, limit: 100.00, binary: 00002710, aip: 0C00 }
      - { n: 4, amount: 0.01, limit: 0.00, binary: 00000000, aip: 0C00 }
      - { n: 6, amount: 150.00, limit: 100.00, binary: 00002710, aip: 0400 }
      - { n: 7, amount: 655.37, limit: 100.00, binary: 00002710, aip: 0C00 }
    poi_config: &limit { override: { all: { 9F1B: "${binary}" } } }
    card: { extends: basic, tags: { 82: "${aip}" } }
    payments:
      - amount: ${amount}
        expectations: &exceeds
          card: { sequence: [{ command: GENERATE AC, tags: { 95: { bits: { floor limit exceeded: true } } } }] }

  - id: FLOOR-8
    name: cashback counts toward the floor limit
    description: The authorised amount includes the cashback, and that is what the floor limit is compared with.
    tags: [risk]
    requirements: [Book 3 10.6.1, Book 3 10.6.2]
    ics: [offline, cashback]
    payments:
      - amount: 110.00
        trd: { 9C: 09, 9F03: 000000002000 }
        expectations: *exceeds

  - id: FLOOR-${n}
    name: ${amount} against a floor limit of ${limit}
    description: An amount below the floor limit must leave `floor limit exceeded` clear.
    tags: [risk]
    requirements: [Book 3 10.6.1]
    ics: [offline]
    # A terminal may add the card's latest earlier amount. So the card has its own PAN, and pays a cent first.
    cases:
      - { n: 1, amount: 99.98, limit: 100.00, binary: 00002710, pan: 5413330089020029 }
      - { n: 5, amount: 655.36, limit: 1000.00, binary: 000186A0, pan: 5413330089020037 }
    poi_config: *limit
    card: { extends: basic, tags: { 5A: "${pan}" } }
    payments:
      - amount: 0.01
      - amount: ${amount}
        expectations:
          card: { sequence: [{ command: GENERATE AC, tags: { 95: { bits: { floor limit exceeded: false } } } }] }

  - id: VEL-${n}
    name: velocity with ${what}
    description: The TVR must note more than 3 payments offline, more than 6, and a new card. Without a counter, both limits count as exceeded.
    tags: [risk]
    requirements: [Book 3 10.6.3]
    ics: [offline]
    # The ATC is one higher than `counted` once the transaction has started.
    cases:
      - { n: 1, what: 3 payments since the last online one, counted: 0012, online: 0010, rules: [], lower: false, upper: false, new: false }
      - { n: 2, what: 4 payments since the last online one, counted: 0013, online: 0010, rules: [], lower: true, upper: false, new: false }
      - { n: 3, what: 6 payments since the last online one, counted: 0015, online: 0010, rules: [], lower: true, upper: false, new: false }
      - { n: 4, what: 7 payments since the last online one, counted: 0016, online: 0010, rules: [], lower: true, upper: true, new: false }
      - { n: 5, what: a counter that has gone back, counted: 0005, online: 0010, rules: [], lower: true, upper: true, new: false }
      - { n: 6, what: a card that has never been online, counted: 0000, online: 0000, rules: [], lower: false, upper: false, new: true }
      - { n: 7, what: no answer about the ATC, counted: 0012, online: 0010, rules: { when: { ins: CA, p2: 36 }, status: 6A88 }, lower: true, upper: true, new: false }
      - { n: 8, what: no answer about the last online ATC, counted: 0012, online: 0010, rules: { when: { ins: CA, p2: 13 }, status: 6A88 }, lower: true, upper: true, new: false }
      - { n: 11, what: equal counters, counted: 000F, online: 0010, rules: [], lower: true, upper: true, new: false }
      - { n: 12, what: 257 payments since the last online one, counted: 0110, online: 0010, rules: [], lower: true, upper: true, new: false }
      - { n: 13, what: 7 payments and none online, counted: 0006, online: 0000, rules: [], lower: true, upper: true, new: true }
    card: { extends: basic, tags: { 9F14: 03, 9F23: 06, 9F36: "${counted}", 9F13: "${online}" }, rules: "${rules}" }
    payments:
      - amount: 10.00
        expectations:
          card:
            sequence:
              - command: GENERATE AC
                tags:
                  95:
                    bits:
                      lower consecutive offline limit exceeded: ${lower}
                      upper consecutive offline limit exceeded: ${upper}
                      new card: ${new}

  - id: VEL-14
    name: velocity with limits of zero
    description: A limit of zero is a limit, and one payment offline exceeds it.
    tags: [risk]
    requirements: [Book 3 10.6.3]
    ics: [offline]
    card: { extends: basic, tags: { 9F14: 00, 9F23: 00, 9F36: 0010, 9F13: 0010 } }
    payments:
      - amount: 10.00
        expectations:
          card: { sequence: [{ command: GENERATE AC, tags: { 95: { mask: 0000006000, value: 0000006000 } } }] }

  - id: VEL-${n}
    name: velocity is not checked with ${what}
    description: The check needs both limits, and must otherwise set no bit.
    tags: [risk]
    requirements: [Book 3 10.6.3]
    cases:
      - { n: 9, what: only a lower limit, tag: 9F14 }
      - { n: 10, what: only an upper limit, tag: 9F23 }
    card: { extends: basic, tags: { "${tag}": 00 } }
    payments:
      - amount: 10.00
        expectations:
          card: { sequence: [{ command: GENERATE AC, tags: { 95: { mask: 0008006000, value: 0000000000 } } }] }

  - id: ACT-${n}
    name: the ${owner} action codes ${what}
    description: The terminal asks for what the action codes say about its TVR. The payment is above the floor limit, which is the bit 0000008000.
    tags: [risk]
    requirements: [Book 3 10.7, Book 4 12.2.1]
    ics: [online, offline]
    matrix:
      owner:
        - { owner: card's, o: I, card: { 9F0E: "${denial}", 9F0F: "${online}", 9F0D: "${default}" }, terminal: {} }
        - { owner: terminal's, o: T, card: {}, terminal: { DF8121: "${denial}", DF8122: "${online}", DF8120: "${default}" } }
    cases:
      - { n: "${o}1", what: ignore other findings, denial: &other 0040000000, online: *other, default: *other, issuer: decline, offline: true, asks: [&tc { ins: AE, cryptogram: TC }], outcome: APPROVED }
      - { n: "${o}2", what: decline, denial: &floor 0000008000, online: &none 0000000000, default: *none, issuer: approve, offline: true, asks: [&aac { ins: AE, cryptogram: AAC }], outcome: DECLINED }
      - { n: "${o}3", what: decline before going online, denial: *floor, online: *floor, default: *none, issuer: approve, offline: true, asks: [*aac], outcome: DECLINED }
      - { n: "${o}4", what: go online, denial: *none, online: *floor, default: *floor, issuer: approve, offline: false, asks: [&arqc { ins: AE, cryptogram: ARQC }, *tc], outcome: APPROVED }
      - { n: "${o}5", what: decline by default, denial: *none, online: *floor, default: *floor, issuer: unreachable, offline: false, asks: [*arqc, *aac], outcome: DECLINED }
      - { n: "${o}6", what: approve by default, denial: *none, online: *floor, default: *other, issuer: unreachable, offline: false, asks: [*arqc, *tc], outcome: APPROVED }
    poi_config: { emv_config: emv-contact, override: { all: "${terminal}" } }
    card: { extends: basic, tags: "${card}" }
    payments: &decides
      - amount: 150.00
        issuer: { decision: "${issuer}", optional: "${offline}" }
        expectations:
          outcome_status: ${outcome}
          card: { sequence: "${asks}" }

  - id: ACT-${n}
    name: the ${owner} action codes ${what}
    description: Each byte of the TVR is compared with the same byte of the action codes.
    tags: [risk]
    requirements: [Book 3 10.7]
    ics: [online, offline]
    matrix:
      owner:
        - { owner: card's, o: I, denial_card: "${denial}", online_card: "${online}", terminal: {} }
        - { owner: terminal's, o: T, denial_card: *none, online_card: *none, terminal: { DF8121: "${denial}", DF8122: "${online}" } }
    cases:
      - { n: "${o}7", what: decline for the first byte, denial: 8000000000, online: *none, asks: *aac }
      - { n: "${o}8", what: decline for the second byte, denial: 0040000000, online: *none, asks: *aac }
      - { n: "${o}9", what: go online for the third byte, denial: *none, online: 0000800000, asks: *arqc }
    poi_config: { override: { all: "${terminal}" }, emv_config: emv-contact }
    # This card has no authentication, has expired, and fails its CVM.
    card: { extends: cvm, tags: { 5F24: 200131, 8E: 00000000 00000000 0000, 9F0E: "${denial_card}", 9F0F: "${online_card}" } }
    payments:
      - amount: 10.00
        issuer: { optional: true }
        expectations: { card: { sequence: ["${asks}"] } }

  - id: ACT-${n}
    name: ${what}
    description: An online-only terminal goes online unless it declines. An offline-only terminal decides by the default codes.
    tags: [risk]
    requirements: [Book 3 10.7]
    ics: [set-capabilities, "${needs}"]
    cases:
      - { n: 21, what: an online-only terminal always goes online, type: 21, needs: online, tags: {}, issuer: approve, outcome: APPROVED, asks: *arqc }
      - { n: 22, what: an online-only terminal declines by the denial codes, type: 21, needs: online, tags: { 9F0E: &first 8000000000 }, issuer: approve, outcome: DECLINED, asks: *aac }
      - { n: 23, what: an offline-only terminal declines by the default codes, type: 23, needs: offline, tags: { 9F0F: *first, 9F0D: *first }, issuer: unreachable, outcome: DECLINED, asks: *aac }
      - { n: 24, what: an offline-only terminal approves otherwise, type: 23, needs: offline, tags: { 9F0F: *first }, issuer: unreachable, outcome: APPROVED, asks: *tc }
    poi_config: { override: { all: { 9F35: "${type}" } } }
    card: { extends: basic, tags: "${tags}" }
    payments:
      - amount: 10.00
        issuer: { decision: "${issuer}", optional: true }
        expectations: { outcome_status: "${outcome}", card: { sequence: ["${asks}"] } }

  - id: ACT-${n}
    name: ${what}
    description: A missing action code counts as zeros for denial, and as ones for online and default. The card has the last word.
    tags: [risk]
    requirements: ["Book 3 ${clause}", Book 4 6.3.7]
    ics: [online, offline]
    cases:
      - { n: 11, clause: 10.7, what: no denial code declines nothing, key: without, value: [9F0E], issuer: decline, offline: true, asks: [*tc], outcome: APPROVED }
      - { n: 12, clause: 10.7, what: no online code sends any finding online, key: without, value: [9F0F], issuer: approve, offline: false, asks: [*arqc, *tc], outcome: APPROVED }
      - { n: 13, clause: 10.7, what: no default code declines any finding, key: without, value: [9F0F, 9F0D], issuer: unreachable, offline: false, asks: [*arqc, *aac], outcome: DECLINED }
      - { n: 14, clause: 10.8, what: the card may decline, key: decision, value: [AAC], issuer: approve, offline: true, asks: [*tc], outcome: DECLINED }
      - { n: 15, clause: 10.8, what: the card may ask for its issuer, key: decision, value: [ARQC, TC], issuer: decline, offline: false, asks: [*tc, *aac], outcome: DECLINED }
      - { n: 16, clause: 10.11, what: the card may decline after its issuer approved, key: decision, value: [ARQC, AAC], issuer: approve, offline: false, asks: [*tc, *tc], outcome: DECLINED }
    card: { extends: basic, "${key}": "${value}" }
    payments: *decides

  - id: GAC-${n}
    name: ${what} ends the transaction
    description: The terminal must not accept this answer to its first GENERATE AC.
    tags: [risk]
    requirements: ["Book 3 ${clause}"]
    ics: [online]
    cases:
      - { n: 1, clause: 9.3, what: a TC in answer to a request for an ARQC, key: tags, value: { 9F0F: *first, 9F27: 40 } }
      - { n: 2, clause: 9.3, what: a TC in answer to a request for an AAC, key: tags, value: { 9F0E: *first, 9F27: 40 } }
      - { n: 3, clause: 9.3, what: an ARQC in answer to a request for an AAC, key: tags, value: { 9F0E: *first, 9F27: 80 } }
      - { n: 4, clause: 6.5.5.4, what: an answer without its type of cryptogram, key: without, value: 9F27 }
      - { n: 5, clause: 6.5.5.4, what: an answer without the ATC, key: without, value: 9F36 }
      - { n: 6, clause: 6.5.5.4, what: an answer without a cryptogram, key: without, value: 9F26 }
      - { n: 7, clause: 8.1, what: 6985 from GENERATE AC, key: rules, value: { when: { ins: AE }, status: 6985 } }
      - { n: 8, clause: 9.3, what: an undefined type of cryptogram, key: tags, value: { 9F27: C0 } }
      - { n: 9, clause: 6.5.5.4, what: an answer in an unknown template, key: rules, value: { when: { ins: AE }, response: 810B 00 0001 A1A2A3A4A5A6A7A8 9000 } }
    card: { extends: basic, "${key}": "${value}" }
    payments:
      - amount: 150.00
        issuer: { decision: approve, optional: true }
        expectations:
          outcome_status: [END APPLICATION, TRY ANOTHER INTERFACE]
          card: { sequence: [{ command: GENERATE AC }] }

  - id: GAC-10
    name: an answer in format 1 is accepted
    description: The terminal must find the type, the ATC and the cryptogram by their places.
    tags: [risk]
    requirements: [Book 3 6.5.5.4, Book 3 10.8]
    card: { extends: basic, rules: [{ when: { ins: AE }, response: 800E 00 0001 A1A2A3A4A5A6A7A8 060112 9000 }] }
    payments:
      - amount: 10.00
        expectations: { outcome_status: DECLINED }

  - id: GAC-${n}
    name: ${what}
    description: A second cryptogram of a type that was not allowed counts as an AAC, and a broken answer ends the transaction.
    tags: [risk]
    requirements: ["Book 3 ${clause}"]
    ics: [online]
    cases:
      - { n: 11, clause: 9.3, what: a second TC in answer to a request for an AAC is declined, issuer: decline, response: 800B 40 0001 A1A2A3A4A5A6A7A8 9000, outcome: DECLINED }
      - { n: 12, clause: 9.3, what: a second ARQC is declined, issuer: approve, response: 800B 80 0001 A1A2A3A4A5A6A7A8 9000, outcome: DECLINED }
      - { n: 13, clause: 8.1, what: 6985 from the second GENERATE AC ends the transaction, issuer: approve, response: 6985, outcome: &ended [END APPLICATION, TRY ANOTHER INTERFACE] }
      - { n: 14, clause: 6.5.5.4, what: a second answer without a cryptogram ends the transaction, issuer: approve, response: 7709 9F270140 9F36020001 9000, outcome: *ended }
    card: { extends: online, rules: [{ when: { ins: AE }, instance: 2, response: "${response}" }] }
    payments:
      - amount: 10.00
        issuer: { decision: "${issuer}" }
        expectations: { outcome_status: "${outcome}" }

  - id: GAC-${n}
    name: an ${type} that does not allow the service ends the transaction
    description: With the reason "service not allowed", the terminal must end the transaction.
    tags: [risk]
    requirements: [Book 4 6.3.7]
    cases: [{ n: 15, type: ARQC, information: 81 }, { n: 16, type: AAC, information: 01 }]
    card: { extends: basic, tags: { 9F27: "${information}" } }
    payments:
      - amount: 10.00
        expectations: { outcome_status: *ended }
