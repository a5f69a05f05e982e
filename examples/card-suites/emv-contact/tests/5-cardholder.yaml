# Cardholder verification: Book 3, section 10.5. The CVM results (9F34) are coded as in Book 4, section 6.3.4.5.
tests:
  - id: CVM-${n}
    name: ${what}
    description: The first rule is no CVM under the condition ${condition}, and the second is a signature.
    tags: [cvm]
    requirements: [Book 3 10.5, Book 3 Annex C3]
    ics: [no-cvm, signature, attended, "${needs}"]
    # X is 10.00 and Y is 20.00, in euros. The results are 1Fxx02 if the condition holds, and 1E0000 if not.
    cases:
      - { n: 01, condition: 00, what: '"always" holds', results: 1F0002, amount: 15.00, trd: {}, needs: attended }
      - { n: 02, condition: 01, what: '"unattended cash" fails for a purchase', results: 1E0000, amount: 15.00, trd: {}, needs: attended }
      - { n: 03, condition: 02, what: '"not cash" holds for a purchase', results: 1F0202, amount: 15.00, trd: {}, needs: attended }
      - { n: 04, condition: 02, what: '"not cash" fails for manual cash', results: 1E0000, amount: 15.00, trd: &cash { 9C: 01 }, needs: cash }
      - { n: 05, condition: 02, what: '"not cash" fails for cashback', results: 1E0000, amount: 15.00, trd: &back { 9C: 09, 9F03: 000000000500 }, needs: cashback }
      - { n: 06, condition: 03, what: '"if supported" holds', results: 1F0302, amount: 15.00, trd: {}, needs: attended }
      - { n: 07, condition: 04, what: '"manual cash" holds for cash', results: 1F0402, amount: 15.00, trd: *cash, needs: cash }
      - { n: 08, condition: 04, what: '"manual cash" fails for a purchase', results: 1E0000, amount: 15.00, trd: {}, needs: attended }
      - { n: 09, condition: 05, what: '"cashback" holds for cashback', results: 1F0502, amount: 15.00, trd: *back, needs: cashback }
      - { n: 10, condition: 05, what: '"cashback" fails for a purchase', results: 1E0000, amount: 15.00, trd: {}, needs: attended }
      - { n: 11, condition: 06, what: '"under X" holds a cent below', results: 1F0602, amount: 9.99, trd: {}, needs: attended }
      - { n: 12, condition: 06, what: '"under X" fails at X', results: 1E0000, amount: 10.00, trd: {}, needs: attended }
      - { n: 13, condition: 06, what: '"under X" fails in another currency', results: 1E0000, amount: 9.99, trd: &dollars { 5F2A: 0840 }, needs: attended }
      - { n: 14, condition: 07, what: '"over X" holds a cent above', results: 1F0702, amount: 10.01, trd: {}, needs: attended }
      - { n: 15, condition: 07, what: '"over X" fails at X', results: 1E0000, amount: 10.00, trd: {}, needs: attended }
      - { n: 16, condition: 08, what: '"under Y" holds a cent below', results: 1F0802, amount: 19.99, trd: {}, needs: attended }
      - { n: 17, condition: 08, what: '"under Y" fails at Y', results: 1E0000, amount: 20.00, trd: {}, needs: attended }
      - { n: 18, condition: 09, what: '"over Y" holds a cent above', results: 1F0902, amount: 20.01, trd: {}, needs: attended }
      - { n: 19, condition: 09, what: '"over Y" fails at Y', results: 1E0000, amount: 20.00, trd: {}, needs: attended }
      - { n: 20, condition: 09, what: '"over Y" fails in another currency', results: 1E0000, amount: 20.01, trd: *dollars, needs: attended }
      - { n: 21, condition: 7F, what: an unknown condition is passed over, results: 1E0000, amount: 15.00, trd: {}, needs: attended }
    card: { extends: cvm, tags: { 8E: "000003E8 000007D0 1F${condition} 1E00" } }
    payments:
      - amount: ${amount}
        trd: ${trd}
        expectations:
          authorization: { transaction_data: { tags: { 9F34: "${results}" } } }
          card: { sequence: [{ command: GENERATE AC, tags: { 95: xxxx00xxxx } }] }

  - id: CVM-${n}
    name: ${what}
    description: With the rules ${rules}, the third byte of the TVR must be ${tvr}.
    tags: [cvm]
    requirements: ["Book 3 ${clause}"]
    ics: ${ics}
    # In that byte: 80 not successful, 40 unrecognised CVM, 20 PIN try limit exceeded, 04 online PIN entered.
    cases:
      - { n: 31, clause: 10.5, what: the rule "fail" fails, rules: 0000 1F00, tvr: 80, results: xxxx01, key: spoil, value: [], ics: [] }
      - { n: 32, clause: 10.5, what: a list with no rule that applies fails, rules: 1F01, tvr: 80, results: 3F0001, key: spoil, value: [], ics: [attended] }
      - { n: 33, clause: 10.5, what: an unrecognised CVM fails, rules: 1000 1F00, tvr: C0, results: xxxx01, key: spoil, value: [], ics: [] }
      - { n: 34, clause: 10.5, what: an unrecognised CVM may go on, rules: 5000 1F00, tvr: 40, results: 1F0002, key: spoil, value: [], ics: [no-cvm] }
      - { n: 35, clause: 10.5.3, what: a signature is asked for, rules: 1E00, tvr: 00, results: 1E0000, key: spoil, value: [], ics: [signature] }
      - { n: 36, clause: 10.5.2, what: an online PIN is noted, rules: 0200, tvr: 04, results: 020000, key: spoil, value: [], ics: [online-pin] }
      - { n: 37, clause: 10.5.4, what: a PIN with a signature leaves the result unknown, rules: 0300, tvr: 00, results: 030000, key: spoil, value: [], ics: [plain-pin, signature] }
      - { n: 38, clause: 10.5.1, what: a wrong PIN on the last try fails, rules: 0100, tvr: A0, results: 010001, key: rules, value: { when: { ins: 20 }, status: 63C0 }, ics: [plain-pin] }
      - { n: 39, clause: 10.5.1, what: a blocked PIN fails, rules: 0100 1F00, tvr: A0, results: 010001, key: pin_tries, value: 0, ics: [plain-pin] }
      - { n: 40, clause: 10.5.1, what: a blocked PIN may go on, rules: 4100 1E00, tvr: 20, results: 1E0000, key: pin_tries, value: 0, ics: [plain-pin, signature] }
      - { n: 41, clause: 10.5.1, what: 6984 from VERIFY means a blocked PIN, rules: 0100, tvr: A0, results: 010001, key: rules, value: { when: { ins: 20 }, status: 6984 }, ics: [plain-pin] }
      - { n: 42, clause: 10.5.1, what: a PIN is verified without a try counter, rules: 0100, tvr: 00, results: 010002, key: without, value: 9F17, ics: [plain-pin] }
      - { n: 43, clause: 10.5.1, what: an enciphered PIN fails on a card with no key, rules: 0400, tvr: 80, results: 040001, key: spoil, value: [], ics: [enciphered-pin] }
    card: { extends: cvm, tags: { 8E: "00000000 00000000 ${rules}" }, "${key}": "${value}" }
    payments:
      - amount: 10.00
        prompt: Enter the PIN 1234, if you are asked for one.
        expectations:
          authorization: { transaction_data: { tags: { 9F34: "${results}", 9B: { bits: { cardholder verification was performed: true } } } } }
          card: { sequence: [{ command: GENERATE AC, tags: { 95: "xxxx${tvr}xxxx" } }], agrees: true }

  - id: PIN-${n}
    name: ${what}
    description: The cardholder enters 1234 each time that the terminal asks.
    tags: [cvm]
    requirements: ["${clause}"]
    ics: ${ics}
    cases:
      - n: 1
        what: a plain PIN is sent to the card
        clause: Book 3 10.5.1
        ics: plain-pin
        card: { extends: cvm, tags: { 8E: &plain 00000000 00000000 0100 } }
        commands: [{ command: VERIFY, p2: 80, status: 9000 }, &verified { command: GENERATE AC, tags: { 95: xxxx00xxxx } }]
      - n: 2
        what: an enciphered PIN is sent under the card's PIN key
        clause: Book 2 7.2
        ics: enciphered-pin
        card: { extends: dda, tags: &enciphered { 82: 3C00, 8E: 00000000 00000000 0400 } }
        commands: &challenged [{ command: GET CHALLENGE }, { command: VERIFY, p2: 88, status: 9000 }, *verified]
      - n: 3
        what: without a PIN key, the card's own key enciphers the PIN
        clause: Book 2 7.1
        ics: enciphered-pin
        card: { extends: dda, tags: *enciphered, without: [9F2D, 9F2E, 9F2F] }
        commands: *challenged
      - n: 4
        what: a wrong PIN is asked for again until it is blocked
        clause: Book 3 10.5.1
        ics: plain-pin
        card: { extends: cvm, pin: 4321, tags: { 8E: *plain } }
        commands:
          - { command: VERIFY, status: 63C2 }
          - { command: VERIFY, status: 63C1 }
          - { command: VERIFY, status: 63C0 }
          - &blocked { command: GENERATE AC, tags: { 95: xxxxA0xxxx } }
      - n: 5
        what: a wrong PIN with one try left blocks the PIN
        clause: Book 3 10.5.1
        ics: plain-pin
        card: { extends: cvm, pin: 4321, pin_tries: 1, tags: { 8E: *plain } }
        commands: [{ command: VERIFY, status: 63C0 }, *blocked]
    card: ${card}
    payments:
      - amount: 10.00
        prompt: Enter the PIN 1234 each time that you are asked.
        expectations: { card: { sequence: "${commands}" } }

  - id: CVM-${n}
    name: ${what}
    description: The terminal must send no PIN, and its TVR must be ${tvr} in the bits of missing data and of the cardholder.
    tags: [cvm]
    requirements: ["Book 3 ${clause}"]
    ics: [set-capabilities]
    cases:
      - { n: 51, clause: 10.5, what: a card that does not verify cardholders gets no PIN, methods: F8, tvr: 0000000000, card: basic }
      - { n: 52, clause: 7.5, what: a missing CVM list is noted, methods: F8, tvr: 2000000000, card: { extends: cvm, without: 8E } }
      - { n: 53, clause: 10.5, what: a CVM that the terminal lacks is passed over, methods: 28, tvr: 0000000000, card: cvm }
      - { n: 54, clause: 10.5, what: a terminal with no PIN pad notes that, methods: 28, tvr: 0000900000, card: { extends: cvm, tags: { 8E: *plain } } }
    poi_config: { override: { all: { 9F33: "E0${methods}C8" } } }
    card: ${card}
    payments:
      - amount: 10.00
        expectations:
          card:
            sequence: [{ command: GENERATE AC, tags: { 95: { mask: 2000FF0000, value: "${tvr}" } } }]
            never: [{ command: VERIFY }]
