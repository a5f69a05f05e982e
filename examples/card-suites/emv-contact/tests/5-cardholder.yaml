# Cardholder verification: Book 3, section 10.5. The CVM results (9F34) are coded as in Book 4, section 6.3.4.5.
tests:
  - id: CVM-${n}
    name: ${what}
    description: A rule applies only if its condition holds. The first has the condition ${condition}, and the second a signature.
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
      - { n: 22, condition: 07, what: '"over X" fails in another currency', results: 1E0000, amount: 10.01, trd: *dollars, needs: attended }
      - { n: 23, condition: 08, what: '"under Y" fails in another currency', results: 1E0000, amount: 19.99, trd: *dollars, needs: attended }
      - { n: 24, condition: 01, what: '"unattended cash" fails for manual cash', results: 1E0000, amount: 15.00, trd: *cash, needs: cash }
      - { n: 25, condition: 05, what: '"cashback" fails for manual cash', results: 1E0000, amount: 15.00, trd: *cash, needs: cash }
      - { n: 26, condition: 04, what: '"manual cash" fails for cashback', results: 1E0000, amount: 15.00, trd: *back, needs: cashback }
    card: { extends: cvm, tags: { 8E: "000003E8 000007D0 1F${condition} 1E00" } }
    payments:
      - amount: ${amount}
        trd: ${trd}
        expectations: &results
          authorization: { transaction_data: { tags: { 9F34: "${results}" } } }

  - id: CVM-${n}
    name: ${what}
    description: A rule applies only if its condition holds. The first has the condition ${condition}, and the second a signature.
    tags: [cvm]
    requirements: [Book 3 10.5, Book 3 Annex C3]
    ics: [no-cvm, signature, cash, set-capabilities]
    cases:
      - { n: 27, condition: 01, what: '"unattended cash" holds at an unattended terminal', results: 1F0102 }
      - { n: 28, condition: 04, what: '"manual cash" fails at an unattended terminal', results: 1E0000 }
    poi_config: { override: { all: { 9F35: 25 } } }
    card: { extends: cvm, tags: { 8E: "00000000 00000000 1F${condition} 1E00" } }
    payments:
      - amount: 15.00
        trd: *cash
        expectations: *results

  - id: CVM-${n}
    name: ${what}
    description: An amount of the CVM list has four bytes, and counts only in the card's own currency.
    tags: [cvm]
    requirements: [Book 3 10.5, Book 3 Annex C3]
    ics: [no-cvm, signature]
    cases:
      - { n: 29, what: '"under X" fails for a card without a currency', rule: 1F06, without: [9F42], results: 1E0000 }
      - { n: 30, what: '"under X" holds for a large X', rule: 1F06, without: [], results: 1F0602 }
      - { n: 62, what: '"under Y" holds for a large Y', rule: 1F08, without: [], results: 1F0802 }
    card: { extends: cvm, tags: { 8E: "01000000 01000000 ${rule} 1E00" }, without: "${without}" }
    payments:
      - amount: 15.00
        expectations: *results

  - id: CVM-${n}
    name: ${what}
    description: With the rules ${rules}, the CVM results must be ${results}, and the third byte of the TVR ${tvr}.
    tags: [cvm]
    requirements: ["Book 3 ${clause}", Book 4 6.3.4.5]
    ics: ${ics}
    # In that byte: 80 not successful, 40 unrecognised CVM, 20 PIN try limit exceeded, 04 online PIN entered.
    cases:
      - { n: 31, clause: 10.5, what: the rule "fail" fails, rules: 0000 1F00, tvr: 80, results: 000001, key: spoil, value: [], ics: [] }
      - { n: 32, clause: 10.5, what: a list with no rule that applies fails, rules: 1F01, tvr: 80, results: 3Fxx01, key: spoil, value: [], ics: [attended] }
      - { n: 33, clause: 10.5, what: an unrecognised CVM fails, rules: 1000 1F00, tvr: C0, results: 3Fxx01, key: spoil, value: [], ics: [] }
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
      - { n: 44, clause: 10.5.1, what: 6983 from VERIFY means a blocked PIN, rules: 0100, tvr: A0, results: 010001, key: rules, value: { when: { ins: 20 }, status: 6983 }, ics: [plain-pin] }
      - { n: 45, clause: 10.5, what: the rule "fail" never goes on, rules: 4000 1F00, tvr: 80, results: xx0001, key: spoil, value: [], ics: [] }
      - { n: 46, clause: 10.5, what: the results name the last CVM that was performed, rules: 4100 1F01, tvr: A0, results: 410001, key: pin_tries, value: 0, ics: [plain-pin, attended] }
      - { n: 47, clause: 10.5, what: a CVM that succeeds does not go on, rules: 5F00 1E00, tvr: 00, results: 5F0002, key: spoil, value: [], ics: [no-cvm] }
      - { n: 48, clause: 10.5.4, what: a PIN with a signature fails if the PIN does, rules: 0300, tvr: A0, results: 030001, key: pin_tries, value: 0, ics: [plain-pin, signature] }
      - { n: 49, clause: 10.5, what: an unrecognised CVM "if supported" is passed over, rules: 1003 1F00, tvr: 00, results: 1F0002, key: spoil, value: [], ics: [no-cvm] }
      - { n: 61, clause: 10.5.2, what: an online PIN is taken although the offline PIN is blocked, rules: 4100 0200, tvr: 24, results: 020000, key: pin_tries, value: 0, ics: [plain-pin, online-pin] }
      - { n: 50, clause: 10.5, what: a list that ends after a failed rule fails, rules: 4100, tvr: A0, results: 410001, key: pin_tries, value: 0, ics: [plain-pin] }
    card: { extends: cvm, tags: { 8E: "00000000 00000000 ${rules}" }, "${key}": "${value}" }
    payments:
      - amount: 10.00
        prompt: Enter the PIN 1234, if you are asked for one.
        expectations:
          authorization: { transaction_data: { tags: { 9F34: "${results}", 9B: { bits: { cardholder verification was performed: true } } } } }
          card: { sequence: [{ command: GENERATE AC, tags: { 95: "xxxx${tvr}xxxx" } }] }

  - id: PIN-${n}
    name: ${what}
    description: ${rule}
    tags: [cvm]
    requirements: ${clauses}
    ics: ${ics}
    cases:
      - n: 1
        what: a plain PIN is sent to the card
        rule: A plain PIN goes to the card in VERIFY, as a PIN block of eight bytes.
        clauses: [Book 3 10.5.1, Book 3 6.5.12.2]
        ics: plain-pin
        card: { extends: cvm, tags: { 8E: &plain 00000000 00000000 0100 } }
        commands: [{ command: VERIFY, p2: 80, status: 9000 }, &verified { command: GENERATE AC, tags: { 95: xxxx00xxxx } }]
      - n: 2
        what: an enciphered PIN is sent under the card's PIN key
        rule: The terminal gets a challenge, and enciphers it with the PIN under the card's PIN key.
        clauses: [Book 2 7.2]
        ics: enciphered-pin
        card: { extends: dda, tags: &enciphered { 82: 3C00, 8E: 00000000 00000000 0400 } }
        commands: &challenged [{ command: GET CHALLENGE }, { command: VERIFY, p2: 88, status: 9000 }, *verified]
      - n: 3
        what: without a PIN key, the card's own key enciphers the PIN
        rule: If the card has no PIN key, the terminal must use the key that the card signs with.
        clauses: [Book 2 7.1]
        ics: enciphered-pin
        card: { extends: dda, tags: *enciphered, without: [9F2D, 9F2E, 9F2F] }
        commands: *challenged
      - n: 4
        what: a wrong PIN is asked for again until it is blocked
        rule: While the card says that tries are left, the terminal must ask for the PIN again.
        clauses: [Book 3 10.5.1]
        ics: plain-pin
        card: { extends: cvm, pin: 4321, tags: { 8E: *plain } }
        commands:
          - { command: VERIFY, status: 63C2 }
          - { command: VERIFY, status: 63C1 }
          - { command: VERIFY, status: 63C0 }
          - &blocked { command: GENERATE AC, tags: { 95: xxxxA0xxxx } }
      - n: 5
        what: a wrong PIN with one try left blocks the PIN
        rule: When no try is left, the terminal must stop asking, and note that in the TVR.
        clauses: [Book 3 10.5.1]
        ics: plain-pin
        card: { extends: cvm, pin: 4321, pin_tries: 1, tags: { 8E: *plain } }
        commands: [{ command: VERIFY, status: 63C0 }, *blocked]
      - n: 6
        what: a right PIN after a wrong one succeeds
        rule: A wrong PIN leaves no trace in the TVR if a later try is right.
        clauses: [Book 3 10.5.1]
        ics: plain-pin
        card: { extends: cvm, tags: { 8E: *plain }, rules: &wrong-once [{ when: { command: VERIFY }, instance: 1, status: 63C1 }] }
        commands: [{ command: VERIFY, status: 63C1 }, { command: VERIFY, status: 9000 }, *verified]
      - n: 7
        what: each try of an enciphered PIN has a new challenge
        rule: The terminal must send GET CHALLENGE before each VERIFY.
        clauses: [Book 2 7.2, Book 3 10.5.1]
        ics: enciphered-pin
        card: { extends: dda, tags: *enciphered, rules: *wrong-once }
        commands: [{ command: VERIFY, status: 63C1 }, { command: GET CHALLENGE }, { command: VERIFY, status: 9000 }]
      - n: 8
        what: a forged certificate of the PIN key fails the CVM
        rule: If the PIN key cannot be recovered, the terminal must not send the PIN.
        clauses: [Book 2 7.1]
        ics: enciphered-pin
        card: { extends: dda, tags: *enciphered, spoil: pin_certificate }
        commands: &unverified [{ command: GENERATE AC, tags: { 95: xxxx80xxxx } }]
      - n: 9
        what: a PIN key for another PAN fails the CVM
        rule: If the PIN key cannot be recovered, the terminal must not send the PIN.
        clauses: [Book 2 7.1]
        ics: enciphered-pin
        card: { extends: dda, tags: *enciphered, spoil: pin_certificate.pan }
        commands: *unverified
      - n: 10
        what: an error from GET CHALLENGE fails the CVM
        rule: Without a challenge of eight bytes, the terminal must not send the PIN, and must go on.
        clauses: [Book 2 7.2]
        ics: enciphered-pin
        card: { extends: dda, tags: *enciphered, rules: [{ when: { command: GET CHALLENGE }, status: 6985 }] }
        commands: *unverified
      - n: 11
        what: an expired certificate of the PIN key fails the CVM
        rule: If the PIN key cannot be recovered, the terminal must not send the PIN.
        clauses: [Book 2 7.1]
        ics: enciphered-pin
        card: { extends: dda, tags: *enciphered, icc_certificate_expiry: 0120 }
        commands: *unverified
    card: ${card}
    payments:
      - amount: 10.00
        prompt: Enter the PIN 1234 each time that you are asked.
        expectations: { card: { sequence: "${commands}" } }

  - id: PIN-12
    name: a challenge of four bytes gets no PIN
    description: Without a challenge of eight bytes, the terminal must not send the PIN.
    tags: [cvm]
    requirements: [Book 2 7.2]
    ics: [enciphered-pin]
    card: { extends: dda, tags: *enciphered, rules: [{ when: { command: GET CHALLENGE }, response: 01020304 9000 }] }
    payments: &sends-no-pin
      - amount: 10.00
        expectations: { card: { never: [{ command: VERIFY }] } }

  - id: PIN-13
    name: a revoked issuer certificate gets no PIN
    description: The PIN key depends on the issuer's key, so the terminal must not send the PIN.
    tags: [cvm]
    requirements: [Book 2 7.1]
    ics: [enciphered-pin, revocation]
    poi_config: { emv_config: emv-contact, cr_list: revoked }
    card: { extends: dda, tags: *enciphered }
    payments: *sends-no-pin

  - id: CVM-${n}
    name: ${what}
    description: The terminal must send no PIN, and its TVR must be ${tvr} in the bits of missing data and of the cardholder.
    tags: [cvm]
    requirements: ["Book 3 ${clause}", Book 4 6.3.4.5]
    ics: [set-capabilities]
    cases:
      - { n: 51, clause: 10.5, what: a card that does not verify cardholders gets no PIN, methods: F8, tvr: 0000000000, card: basic }
      - { n: 52, clause: 7.5, what: a missing CVM list is noted, methods: F8, tvr: 2000000000, card: { extends: cvm, without: 8E } }
      - { n: 53, clause: 10.5, what: a CVM that the terminal lacks is passed over, methods: 28, tvr: 0000000000, card: cvm }
      - { n: 54, clause: 10.5, what: a terminal with no PIN pad notes that, methods: 28, tvr: 0000900000, card: { extends: cvm, tags: { 8E: *plain } } }
      - { n: 55, clause: 7.5, what: a CVM list without a rule is noted, methods: F8, tvr: 2000000000, card: { extends: cvm, tags: { 8E: 00000000 00000000 } } }
      - { n: 56, clause: 10.5.2, what: a terminal without online PIN notes that, methods: B8, tvr: 0000100000, card: { extends: cvm, tags: { 8E: 00000000 00000000 4200 1F00 } } }
      - { n: 57, clause: 10.5.1, what: a terminal with only enciphered PIN has a PIN pad, methods: 18, tvr: 0000000000, card: { extends: cvm, tags: { 8E: 00000000 00000000 4100 1F00 } } }
      - { n: 58, clause: 10.5.3, what: a signature that the terminal lacks fails, methods: D8, tvr: 0000800000, card: { extends: cvm, tags: { 8E: 00000000 00000000 1E00 1F00 } } }
      - { n: 59, clause: 10.5, what: '"no CVM" fails at a terminal that lacks it', methods: F0, tvr: 0000800000, card: { extends: cvm, tags: { 8E: 00000000 00000000 1F00 } } }
      - { n: 63, clause: 10.5.4, what: an enciphered PIN with a signature needs both, methods: D8, tvr: 0000000000, card: { extends: dda, tags: { 82: 3C00, 8E: 00000000 00000000 0503 1F00 } } }
      - { n: 60, clause: 10.5.4, what: a PIN with a signature needs both, methods: D8, tvr: 0000000000, card: { extends: cvm, tags: { 8E: 00000000 00000000 0303 1F00 } } }
    poi_config: { override: { all: { 9F33: "E0${methods}C8" } } }
    card: ${card}
    payments:
      - amount: 10.00
        expectations:
          card:
            sequence: [{ command: GENERATE AC, tags: { 95: { mask: 2000FF0000, value: "${tvr}" } } }]
            never: [{ command: VERIFY }]

  - id: HOLDER-${n}
    name: ${what}
    description: ${rule}
    tags: [cvm]
    requirements: ${clauses}
    ics: ${ics}
    cases:
      - n: 1
        what: the right PIN after a wrong one verifies the cardholder
        rule: The terminal must ask again after a wrong PIN, and send the card what is entered each time.
        clauses: [Book 3 10.5.1]
        ics: [cardholder, plain-pin]
        list: 00000000 00000000 0100
        tries: 3
        cardholder: { pin: ["0000", "1234"] }
        card: { sequence: [{ command: VERIFY, status: 63C2 }, { command: VERIFY, status: 9000 }, *verified] }
      - n: 2
        what: a wrong PIN at the last try blocks it
        rule: The terminal must note that the PIN try limit is exceeded, and that the verification failed.
        clauses: [Book 3 10.5.1]
        ics: [cardholder, plain-pin]
        list: 00000000 00000000 0100
        tries: 1
        cardholder: { pin: "0000" }
        card: { sequence: [{ command: VERIFY, status: 63C0 }, { command: GENERATE AC, tags: { 95: xxxxA0xxxx } }] }
      - n: 3
        what: a bypassed PIN fails the verification
        rule: The terminal must note that no PIN was entered, and must not note the PIN try limit.
        clauses: [Book 4 6.3.4.3]
        ics: [cardholder, plain-pin, pin-bypass]
        list: 00000000 00000000 0100
        tries: 3
        cardholder: { bypass_pin: true }
        card: { sequence: [{ command: GENERATE AC, tags: { 95: xxxx88xxxx } }], never: [{ command: VERIFY }] }
      - n: 4
        what: a bypassed PIN leads to the next method
        rule: The terminal must note that no PIN was entered, and go on to the signature.
        clauses: [Book 4 6.3.4.3]
        ics: [cardholder, plain-pin, pin-bypass, signature]
        list: 00000000 00000000 4100 1E00
        tries: 3
        cardholder: { bypass_pin: true }
        card: { sequence: [{ command: GENERATE AC, tags: { 95: xxxx08xxxx } }], never: [{ command: VERIFY }] }
      - n: 5
        what: a bypassed online PIN is not noted as entered
        rule: The terminal must note that no PIN was entered, and that the verification failed.
        clauses: [Book 4 6.3.4.3]
        ics: [cardholder, online-pin, pin-bypass]
        list: 00000000 00000000 0200
        tries: 3
        cardholder: { bypass_pin: true }
        card: { sequence: [{ command: GENERATE AC, tags: { 95: xxxx88xxxx } }] }
      - n: 6
        what: a payment that is cancelled at the PIN is not approved
        rule: The terminal must send no PIN, and ask for no TC and no ARQC.
        clauses: [Book 4 7.1.1]
        ics: [cardholder, plain-pin]
        list: 00000000 00000000 4100 1F00
        tries: 3
        cardholder: { cancel: true }
        card: { never: [{ command: VERIFY }, { command: GENERATE AC, cryptogram: TC }, { command: GENERATE AC, cryptogram: ARQC }] }
    card: { extends: cvm, pin_tries: "${tries}", tags: { 8E: "${list}" } }
    payments:
      - amount: 10.00
        cardholder: ${cardholder}
        expectations: { card: "${card}" }

  - id: HOLDER-7
    name: a PIN of twelve digits is sent whole
    description: The PIN block must have every digit that the cardholder enters.
    tags: [cvm]
    requirements: [Book 3 6.5.12.2]
    ics: [cardholder, plain-pin]
    card: { extends: cvm, pin: 907856341209, tags: { 8E: *plain } }
    payments:
      - amount: 10.00
        cardholder: { pin: "907856341209" }
        expectations: { card: { sequence: [{ command: VERIFY, status: 9000 }, *verified] } }
