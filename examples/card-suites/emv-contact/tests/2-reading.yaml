# Starting an application, reading its data, and filling its data object lists: Book 3, sections 5.4, 7, 10.1 and 10.2.
tests:
  - id: READ-${n}
    name: ${what} ends the transaction
    description: The terminal must end the transaction without asking for a cryptogram.
    tags: [reading]
    requirements: ["Book 3 ${clause}"]
    cases:
      - { n: 01, clause: 7.2, what: a missing expiry date, key: without, value: [5F24] }
      - { n: 02, clause: 7.2, what: a missing PAN, key: without, value: [5A] }
      - { n: 03, clause: 7.2, what: a missing CDOL1, key: without, value: [8C] }
      - { n: 04, clause: 7.2, what: a missing CDOL2, key: without, value: [8D] }
      - { n: 05, clause: 10.1, what: a missing AIP, key: without, value: [82] }
      - { n: 06, clause: 10.1, what: a missing AFL, key: without, value: [94] }

      - { n: 07, clause: 10.2, what: a repeated PAN, key: records, value: [{ sfi: 1, tags: [5A] }, { sfi: 2, tags: [5A] }] }
      - { n: 08, clause: 10.2, what: a repeated expiry date, key: records, value: [{ sfi: 1, tags: [5F24, 5F24] }] }
      - { n: 09, clause: 10.2, what: a repeated optional object, key: records, value: [{ sfi: 1, tags: [5F28] }, { sfi: 1, tags: [5F28] }] }
      - { n: 10, clause: 7.5, what: a record in another template, key: records, value: [{ sfi: 1, data: 7705 5F28 02 0250 }] }
      - { n: 11, clause: 7.5, what: a record that is cut short, key: records, value: [{ sfi: 1, data: 7009 5F28 02 0250 }] }
      - { n: 12, clause: 7.5, what: an object that overruns its record, key: records, value: [{ sfi: 1, data: 7005 5F28 04 0250 }] }
      - { n: 13, clause: 7.5, what: an expiry in month 13, key: tags, value: { 5F24: 491331 } }
      - { n: 14, clause: 7.5, what: an effective date on day 32, key: tags, value: { 5F25: 200132 } }
      - { n: 15, clause: 7.5, what: a CVM list with half a rule, key: tags, value: { 82: 1C00, 8E: 00000000 00000000 1F00 1E } }

      - { n: 16, clause: 7.5, what: an AFL with no entry, key: tags, value: { 94: "" } }
      - { n: 17, clause: 10.2, what: an AFL of seven bytes, key: tags, value: { 94: 10010100 080101 } }
      - { n: 18, clause: 7.5, what: an AFL that names file 0, key: tags, value: { 94: 10010100 00010100 } }
      - { n: 19, clause: 7.5, what: an AFL that names file 31, key: tags, value: { 94: 10010100 F8010100 } }
      - { n: 20, clause: 7.5, what: an AFL that starts at record 0, key: tags, value: { 94: 10010100 08000100 } }
      - { n: 21, clause: 7.5, what: an AFL whose last record is before its first, key: tags, value: { 94: 10010100 08020100 } }
      - { n: 22, clause: 7.5, what: an AFL that signs more records than it names, key: tags, value: { 94: 10010100 08010102 } }
      - { n: 23, clause: 10.2, what: an AFL that names a missing record, key: tags, value: { 94: 10010100 08010200 } }

      - { n: 24, clause: 8.1, what: 6A81 from GET PROCESSING OPTIONS, key: rules, value: { when: { ins: A8 }, status: 6A81 } }
      - { n: 25, clause: 8.1, what: 6700 from GET PROCESSING OPTIONS, key: rules, value: { when: { ins: A8 }, status: 6700 } }
      - { n: 26, clause: 10.1, what: an unknown template from GET PROCESSING OPTIONS, key: rules, value: { when: { ins: A8 }, response: 8106 0C00 10010100 9000 } }
      - { n: 27, clause: 8.1, what: 6A82 from READ RECORD, key: rules, value: { when: { ins: B2, p2: 14 }, status: 6A82 } }
      - { n: 28, clause: 8.1, what: 6985 from READ RECORD, key: rules, value: { when: { ins: B2, p2: 14 }, status: 6985 } }
      - { n: 29, clause: 10.2, what: a warning from READ RECORD, key: rules, value: { when: { ins: B2, p2: 14 }, status: 6281 } }
      - { n: 39, clause: 10.2, what: a record that comes with a warning, key: rules, value: { when: { ins: B2, p2: 14 }, response: 701C 5A085413330089020011 5F2403491231 8C029505 8D029505 9F140100 6283 } }
      - { n: 30, clause: 6.5.8.4, what: processing options that are cut short, key: rules, value: { when: { ins: A8 }, response: 8008 0C00 10010100 9000 } }
      - { n: 36, clause: 6.5.8.4, what: processing options in format 1 without an AFL, key: rules, value: { when: { ins: A8 }, response: 8002 0C00 9000 } }
      - { n: 37, clause: 7.5, what: an expiry on day 0, key: tags, value: { 5F24: 491200 } }
      - { n: 38, clause: 7.5, what: an effective date in month 0, key: tags, value: { 5F25: 200001 } }
    card: { extends: basic, "${key}": "${value}" }
    payments: &ends
      - amount: 10.00
        expectations:
          outcome_status: [END APPLICATION, TRY ANOTHER INTERFACE]
          card: { sequence: [{ command: GET PROCESSING OPTIONS }], never: [{ command: GENERATE AC }] }

  - id: READ-${n}
    name: ${status} from ${command} ends the transaction
    description: A status word that the books do not allow for a command must end the transaction.
    tags: [reading]
    requirements: [Book 3 8.1]
    ics: ${ics}
    cases:
      - { n: 31, command: INTERNAL AUTHENTICATE, status: 6985, card: dda, ics: dda }
      - { n: 32, command: VERIFY, status: 6A86, card: cvm, ics: plain-pin }
      - { n: 33, command: VERIFY, status: 6700, card: cvm, ics: plain-pin }
    card: { extends: "${card}", rules: [{ when: { command: "${command}" }, status: "${status}" }] }
    payments: *ends

  - id: READ-61
    name: an error from GET PROCESSING OPTIONS does not lead to the next application
    description: Only 6985 sends the terminal back to its other candidates. Any other error must end the transaction.
    tags: [reading]
    requirements: [Book 3 8.1, Book 3 10.1]
    card:
      extends: basic
      applications:
        - { rules: [{ when: { command: GET PROCESSING OPTIONS }, status: 6A81 }] }
        - { tags: { 4F: A0000000043060, 87: 02 } }
    payments: *ends

  - id: READ-60
    name: 6D00 from VERIFY with an enciphered PIN ends the transaction
    description: The terminal must end the transaction at once, and not try the next CVM.
    tags: [reading]
    requirements: [Book 3 8.1]
    ics: [dda, enciphered-pin, plain-pin]
    card:
      extends: dda
      tags: { 82: 3C00, 8E: 00000000 00000000 4403 4103 }
      rules: [{ when: { command: VERIFY }, instance: 1, status: 6D00 }]
    payments: *ends

  - id: READ-${n}
    name: ${what} from INTERNAL AUTHENTICATE ends the transaction
    description: The answer must be in format 1, or in format 2 with a signature.
    tags: [reading]
    requirements: [Book 3 6.5.9.4]
    ics: dda
    cases:
      - { n: 34, what: an unknown template, response: 8102 0102 }
      - { n: 35, what: a template without a signature, response: 7705 9F36 02 0001 }
    card: { extends: dda, rules: [{ when: { command: INTERNAL AUTHENTICATE }, response: "${response} 9000" }] }
    payments: *ends

  - id: READ-${n}
    name: ${what} is accepted
    description: The books allow this of a card, so the terminal must make the payment as usual.
    tags: [reading]
    requirements: ["Book 3 ${clause}"]
    cases:
      - { n: 41, clause: 10.2, what: an unknown tag, key: tags, value: { DF77: AABB } }
      - { n: 42, clause: Annex B, what: padding between objects, key: records, value: [{ sfi: 1, data: 7008 00 5F28 02 0250 0000 }] }
      - { n: 43, clause: Annex B, what: a length in two bytes, key: records, value: [{ sfi: 1, data: 708106 5F28 8102 0250 }] }
      - { n: 44, clause: 10.2, what: an empty record, key: records, value: [{ sfi: 1, data: 7000 }] }
      - { n: 45, clause: 5.2, what: an optional object of length zero, key: tags, value: { 5F25: "" } }
      - { n: 46, clause: 7.1, what: a record in file 10, key: records, value: [{ sfi: 10, tags: [5A, 8C] }] }
      - { n: 47, clause: 7.2, what: a card without its optional data, key: without, value: [5F20, 5F25, 5F28, 5F34, 57, 9F07, 9F08, 9F42, 8E] }
      - { n: 48, clause: 7.5, what: an amount in the card's own records, key: tags, value: { 9F02: 000000000001 } }
      - { n: 49, clause: 6.5.8.4, what: processing options in format 1, key: rules, value: { when: { ins: A8 }, response: 8006 0C00 10010100 9000 } }
      - { n: 50, clause: 10.2, what: a file of three records, key: records, value: &three [{ sfi: 3, tags: [5F20] }, { sfi: 3, tags: [5F28] }, { sfi: 3, tags: [5F24] }] }
      - { n: 51, clause: 10.2, what: a record in file 11 that is not TLV, key: records, value: [{ sfi: 11, data: 01 7F 02 }] }
      - { n: 52, clause: 10.2, what: a record in file 30, key: records, value: [{ sfi: 30, data: 7004 DF77 01 AA }] }
      - { n: 53, clause: 7.5, what: a cardholder's name that is too short, key: tags, value: { 5F20: 41 } }
      - { n: 54, clause: 7.5, what: a cardholder's name that is too long, key: tags, value: { 5F20: { text: ABCDEFGHIJKLM/NOPQRSTUVWXYZABC } } }
      - { n: 58, clause: 10.1, what: a PDOL that asks for 127 bytes, key: tags, value: { 9F38: DF77 7F } }
      - { n: 59, clause: 10.1, what: a PDOL that asks for 128 bytes, key: tags, value: { 9F38: DF77 7F DF78 01 } }
      - { n: 55, clause: 10.2, what: a PAN of 19 digits, key: tags, value: { 5A: 5413330089020011234F } }
    card: { extends: basic, "${key}": "${value}" }
    payments: &approves
      - amount: 10.00
        issuer: { decision: approve, optional: true }
        expectations: { outcome_status: APPROVED }

  - id: READ-56
    name: the records are read as the AFL names them
    description: The AFL starts at record 2 of file 3, and goes on with file 2. The terminal must read in that order.
    tags: [reading]
    requirements: [Book 3 10.2, Book 3 6.5, Book 3 8]
    card: { extends: basic, records: *three, tags: { 94: 18020300 10010100 } }
    payments: *approves

  - id: READ-57
    name: each transaction has a new unpredictable number
    description: The number must not repeat an earlier one, nor be counted on from it.
    tags: [reading]
    requirements: [Book 4 6.5.6]
    payments:
      - &payment { amount: 10.00, expectations: { card: { sequence: [{ command: GENERATE AC }] } } }
      - *payment
      - *payment

  - id: DOL-${n}
    name: ${what}
    description: The card asks for ${length} bytes of ${tag} in ${command}, and must get ${sent}.
    tags: [reading]
    requirements: ${clauses}
    matrix:
      list:
        - { l: P, list: 9F38, command: GET PROCESSING OPTIONS, clauses: [Book 3 5.4, Book 4 6.3.1] }
        - { l: C, list: 8C, command: GENERATE AC, clauses: [Book 3 5.4] }
    cases:
      - { n: "${l}01", what: "${command} has the amount", tag: 9F02, length: 06, sent: 000000012345 }
      - { n: "${l}02", what: "${command} cuts a number on the left", tag: 9F02, length: 02, sent: 2345 }
      - { n: "${l}03", what: "${command} pads a number on the left", tag: 9F1A, length: 03, sent: 000250 }
      - { n: "${l}04", what: "${command} cuts binary data on the right", tag: 9F09, length: 01, sent: 00 }
      - { n: "${l}05", what: "${command} pads binary data on the right", tag: 9F09, length: 03, sent: 000200 }
      - { n: "${l}06", what: "${command} has zeros for an unknown tag", tag: DF77, length: 02, sent: 0000 }
      - { n: "${l}07", what: "${command} has the date", tag: 9A, length: 03, sent: 300615 }
      - { n: "${l}08", what: "${command} has zeros for a constructed tag", tag: BF0C, length: 02, sent: 0000 }
      - { n: "${l}09", what: "${command} has zeros for a value that the card lacks", tag: 9F14, length: 01, sent: 00 }
    card: { extends: basic, tags: { "${list}": "${tag} ${length}" } }
    payments: &sends
      - amount: 123.45
        trd: { 9A: 300615 }
        expectations:
          card: { sequence: [{ command: "${command}", tags: { "${tag}": "${sent}" } }] }

  - id: DOL-${n}
    name: GENERATE AC has ${what}
    description: The card asks for ${length} bytes of ${tag}, which the terminal learns during the transaction.
    tags: [reading]
    requirements: [Book 3 5.4]
    matrix: { command: GENERATE AC }
    cases:
      - { n: 11, what: a value from the card's records, tag: 5F28, length: 02, sent: 0250 }
      - { n: 12, what: the CVM results, tag: 9F34, length: 03, sent: 3Fxx00 }
      - { n: 13, what: the PAN padded with F, tag: 5A, length: 0A, sent: 5413330089020011FFFF }
      - { n: 14, what: a text cut on the right, tag: 5F20, length: 04, sent: 54455354 }
      - { n: 15, what: the AIP, tag: 82, length: 02, sent: 0C00 }
      - { n: 16, what: the TSI before the card's risk management, tag: 9B, length: 02, sent: 0x00 }
      - { n: 19, what: a number of the card padded on the left, tag: 5F28, length: 03, sent: 000250 }
      - { n: 20, what: the terminal's own AID, tag: 9F06, length: 07, sent: A0000000041010 }
    card: { extends: basic, tags: { 8C: "${tag} ${length}" } }
    payments: *sends

  - id: DOL-17
    name: GET PROCESSING OPTIONS has a TVR and a TSI of zeros
    description: A transaction starts with every bit clear, also after an earlier one has set some.
    tags: [reading]
    requirements: [Book 3 10.1, Book 3 6.3.6]
    card: { extends: basic, tags: { 9F38: 9505 9B02 } }
    payments:
      - &cleared
        amount: 150.00
        expectations: { card: { sequence: [{ command: GET PROCESSING OPTIONS, tags: { 95: 0000000000, 9B: 0000 } }] } }
      - *cleared

  - id: DOL-18
    name: GENERATE AC has the terminal's type and capabilities
    description: The terminal must send the values of its configuration.
    tags: [reading]
    requirements: [Book 3 5.4]
    ics: [set-capabilities]
    payments:
      - amount: 10.00
        expectations:
          card: { sequence: [{ command: GENERATE AC, tags: { 9F33: E0F8C8, 9F35: 22, 9F40: F000F0A001 } }] }

  - id: DOL-${n}
    name: ${what}
    description: ${rule}
    tags: [reading]
    requirements: ["${clause}"]
    ics: ${ics}
    cases:
      - n: 21
        what: GENERATE AC has the data authentication code
        rule: After SDA, the terminal keeps the code in the signature as tag 9F45.
        clause: Book 2 5.4
        ics: sda
        card: { extends: sda, tags: { 8C: 9505 9F4502 } }
        command: { command: GENERATE AC, tags: { 9F45: DAC1 } }
      - n: 22
        what: GENERATE AC has the card's dynamic number
        rule: After DDA, the terminal keeps the number in the signature as tag 9F4C.
        clause: Book 2 6.5.2
        ics: dda
        card: { extends: dda, tags: { 8C: 9505 9F4C08 } }
        command: { command: GENERATE AC, tags: { 9F4C: { not: 0000000000000000 } } }
      - n: 23
        what: INTERNAL AUTHENTICATE has what the card's DDOL asks for
        rule: The card's DDOL counts before the terminal's default one.
        clause: Book 2 6.5.1
        ics: dda
        card: { extends: dda, tags: { 9F49: 9F0206 9F3704 9F1A02 } }
        command: { command: INTERNAL AUTHENTICATE, tags: { 9F02: 000000001000, 9F1A: 0250 } }
      - n: 24
        what: GENERATE AC has the hash of what the card's TDOL asks for
        rule: Tag 98 is the SHA-1 hash of the values in the TDOL.
        clause: Book 3 9.2.2
        ics: []
        card: { extends: basic, tags: { 8C: 9505 9814, 97: 9F0206 9F1A02 } }
        command: { command: GENERATE AC, tags: { 98: 96F3B54A49B8C2C2CB4C82B52B992FF462042474 } }
    card: ${card}
    payments:
      - amount: 10.00
        expectations: { card: { sequence: ["${command}"] } }

  - id: DOL-25
    name: the use of the default TDOL is noted
    description: If the card asks for tag 98 and has no TDOL, the terminal uses its default one and says so in the TVR.
    tags: [reading]
    requirements: [Book 3 9.2.2]
    ics: [default-tdol]
    poi_config: { override: { all: { 97: 9F0206 } } }
    card: { extends: basic, tags: { 8C: 9505 9814 } }
    payments:
      - amount: 10.00
        expectations: { card: { sequence: [{ command: GENERATE AC, tags: { 95: xxxxxxxx8x } }] } }
