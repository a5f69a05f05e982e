# Terminal risk management and action analysis: Book 3, sections 9.3 and 10.6 to 10.8. The floor limit is 100.00.
tests:
  - id: FLOOR-${n}
    name: ${amount} against a floor limit of ${limit}
    description: An amount that is equal to the floor limit, or above it, must set `floor limit exceeded`.
    tags: [risk]
    requirements: [Book 3 10.6.1]
    ics: [offline]
    cases:
      - { n: 1, amount: 99.99, limit: 100.00, binary: 00002710, exceeded: false }
      - { n: 2, amount: 100.00, limit: 100.00, binary: 00002710, exceeded: true }
      - { n: 3, amount: 100.01, limit: 100.00, binary: 00002710, exceeded: true }
      - { n: 4, amount: 0.01, limit: 0.00, binary: 00000000, exceeded: true }
      - { n: 5, amount: 655.36, limit: 1000.00, binary: 000186A0, exceeded: false }
    poi_config: { override: { all: { 9F1B: "${binary}" } } }
    payments:
      - amount: ${amount}
        expectations:
          authorization: { transaction_data: { tags: { 9B: { bits: { terminal risk management was performed: true } } } } }
          card:
            sequence: [{ command: GENERATE AC, tags: { 9F02: { same_as: trd }, 95: { bits: { floor limit exceeded: "${exceeded}" } } } }]
            agrees: true

  - id: VEL-${n}
    name: velocity with ${what}
    description: The card allows 3 payments offline by its lower limit, and 6 by its upper limit.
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
    description: The payment is above the floor limit, which is the bit 0000008000 of the TVR and of each action code.
    tags: [risk]
    requirements: [Book 3 10.7]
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
          card: { sequence: "${asks}", agrees: true }

  - id: ACT-${n}
    name: ${what}
    description: A missing action code counts as zeros for denial, and as ones for online and default. The card has the last word.
    tags: [risk]
    requirements: ["Book 3 ${clause}"]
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
      - { n: 1, clause: 9.3, what: a TC in answer to a request for an ARQC, key: tags, value: { 9F0F: *floor, 9F27: 40 } }
      - { n: 2, clause: 9.3, what: a TC in answer to a request for an AAC, key: tags, value: { 9F0E: *floor, 9F27: 40 } }
      - { n: 3, clause: 9.3, what: an ARQC in answer to a request for an AAC, key: tags, value: { 9F0E: *floor, 9F27: 80 } }
      - { n: 4, clause: 6.5.5.4, what: an answer without its type of cryptogram, key: without, value: 9F27 }
      - { n: 5, clause: 6.5.5.4, what: an answer without the ATC, key: without, value: 9F36 }
      - { n: 6, clause: 6.5.5.4, what: an answer without a cryptogram, key: without, value: 9F26 }
      - { n: 7, clause: 8.1, what: 6985 from GENERATE AC, key: rules, value: { when: { ins: AE }, status: 6985 } }
    card: { extends: basic, "${key}": "${value}" }
    payments:
      - amount: 150.00
        issuer: { decision: approve, optional: true }
        expectations:
          outcome_status: [END APPLICATION, TRY ANOTHER INTERFACE]
          card: { sequence: [{ command: GENERATE AC }] }
