# Online processing and issuer scripts: Book 3, sections 10.9 to 10.11.
tests:
  - id: ISS-${n}
    name: ${what}
    description: The issuer must find the ARQC valid, and the terminal must pass the issuer's answer on to the card.
    tags: [issuer]
    requirements: ["Book 3 ${clause}", Book 4 6.3.8, Book 4 12.1]
    ics: [online]
    # `tvr` is the last byte of the final TVR: 40 issuer authentication failed, 20 and 10 a script failed before and
    # after the final GENERATE AC.
    cases:
      - n: 01
        what: an approval is completed with a TC
        clause: 10.9
        issuer: { decision: approve }
        commands: [&authenticated { command: EXTERNAL AUTHENTICATE, status: 9000 }, &tc { command: GENERATE AC, cryptogram: TC }]
        never: []
        tvr: 00
        outcome: APPROVED
      - n: 02
        what: a decline is completed with an AAC
        clause: 10.11
        issuer: { decision: decline }
        commands: [*authenticated, &aac { command: GENERATE AC, cryptogram: AAC }]
        never: []
        tvr: 00
        outcome: DECLINED
      - n: 03
        what: a decline without an ARPC is still a decline
        clause: 10.11
        issuer: { response_code: 51, arpc: none }
        commands: [*aac]
        never: &no-authentication [{ command: EXTERNAL AUTHENTICATE }]
        tvr: 00
        outcome: DECLINED
      - n: 34
        what: the code for an expired card is a decline
        clause: 10.11
        issuer: { response_code: 54 }
        commands: [*aac]
        never: []
        tvr: 00
        outcome: DECLINED
      - n: 04
        what: an approval without an ARPC is not authenticated
        clause: 10.9
        issuer: { arpc: none }
        commands: [{ command: GENERATE AC }, *tc]
        never: *no-authentication
        tvr: 00
        outcome: APPROVED
      - n: 05
        what: a wrong ARPC is noted, and the card declines
        clause: 10.9
        issuer: { arpc: wrong }
        commands: [{ command: EXTERNAL AUTHENTICATE, status: 6300 }, { command: GENERATE AC, tags: { 95: xxxxxxxx4x } }]
        never: []
        tvr: 40
        outcome: DECLINED
      - n: 06
        what: a script with tag 71 runs before the final GENERATE AC
        clause: 10.10
        issuer: { scripts: [{ before: true, command: PIN CHANGE/UNBLOCK }] }
        commands: [&unblocked { command: PIN CHANGE/UNBLOCK, status: 9000 }, *tc]
        never: []
        tvr: 00
        outcome: APPROVED
      - n: 07
        what: a script with tag 72 runs after the final GENERATE AC
        clause: 10.10
        issuer: { scripts: [PIN CHANGE/UNBLOCK] }
        commands: [*authenticated, *tc, *unblocked]
        never: []
        tvr: 00
        outcome: APPROVED
      - n: 08
        what: a script runs after a decline too
        clause: 10.10
        issuer: { decision: decline, scripts: [APPLICATION BLOCK] }
        commands: [*aac, { command: APPLICATION BLOCK, status: 9000 }]
        never: []
        tvr: 00
        outcome: DECLINED
      - n: 09
        what: a script's commands run in order
        clause: 10.10
        issuer: { scripts: [{ command: [APPLICATION BLOCK, APPLICATION UNBLOCK] }] }
        commands: [{ command: APPLICATION BLOCK }, { command: APPLICATION UNBLOCK, status: 9000 }]
        never: []
        tvr: 00
        outcome: APPROVED
      - n: 10
        what: a script stops at its first error
        clause: 10.10
        issuer: { scripts: [{ before: true, command: [&unknown 84FE0000 04 01020304, APPLICATION BLOCK] }] }
        commands: [{ ins: FE }, { command: GENERATE AC, tags: { 95: xxxxxxxx2x } }]
        never: [{ command: APPLICATION BLOCK }]
        tvr: 20
        outcome: APPROVED
      - n: 11
        what: a failed script does not stop the next
        clause: 10.10
        issuer: { scripts: [*unknown, PIN CHANGE/UNBLOCK] }
        commands: [{ ins: FE }, *unblocked]
        never: []
        tvr: 10
        outcome: APPROVED
      - n: 12
        what: a script's identifier is not sent to the card
        clause: 10.10
        issuer: { scripts: [720E 9F1804 11223344 8605 80CA9F1700] }
        commands: [*authenticated, *tc, { command: GET DATA, p2: 17, status: 9000 }]
        never: [{ cla: 11 }]
        tvr: 00
        outcome: APPROVED
      - n: 13
        what: the tag decides when a script runs, and not its place in the answer
        clause: 10.10
        issuer: { scripts: [APPLICATION BLOCK, { before: true, command: PIN CHANGE/UNBLOCK }] }
        commands: [*unblocked, *tc, { command: APPLICATION BLOCK }]
        never: []
        tvr: 00
        outcome: APPROVED
      - n: 14
        what: a script with tag 72 stops at its first error
        clause: 10.10
        issuer: { scripts: [{ command: [*unknown, APPLICATION BLOCK] }] }
        commands: [*tc, { ins: FE }]
        never: [{ command: APPLICATION BLOCK }]
        tvr: 10
        outcome: APPROVED
      - n: 15
        what: a script that does not parse is noted, and the next one runs
        clause: 10.10
        issuer: { scripts: [7104 8609 80CA, { before: true, command: PIN CHANGE/UNBLOCK }] }
        commands: [*unblocked, *tc]
        never: []
        tvr: 20
        outcome: APPROVED
      - n: 16
        what: a script with tag 71 runs before a decline
        clause: 10.10
        issuer: { decision: decline, scripts: [{ before: true, command: PIN CHANGE/UNBLOCK }] }
        commands: [*unblocked, *aac]
        never: []
        tvr: 00
        outcome: DECLINED
    card: online
    payments:
      - amount: 10.00
        issuer: ${issuer}
        expectations:
          outcome_status: ${outcome}
          issuer: { arqc: valid }
          completion: { transaction_data: { tags: { 95: { mask: 0000000070, value: "00000000${tvr}" }, 9B: { bits: { card risk management was performed: true } } } } }
          card: { sequence: "${commands}", never: "${never}" }

  - id: ISS-${n}
    name: ${what}
    description: The second GENERATE AC must have the value of ${tag} that the card's list asks for.
    tags: [issuer]
    requirements: [Book 3 5.4, "${clause}"]
    ics: [online, offline]
    cases:
      - { n: 21, clause: Book 3 10.9, what: the ARPC goes in the second GENERATE AC, issuer: approve, tag: 91, length: 08, sent: xxxxxxxx00800000 }
      - { n: 22, clause: Book 4 6.3.6, what: the card is sent the response code, issuer: approve, tag: 8A, length: 02, sent: { text: "00" } }
      - { n: 23, clause: Book 4 12.2.1, what: the card is told that its issuer was not reached, issuer: unreachable, tag: 8A, length: 02, sent: { text: Y3 } }
    card: { extends: online, tags: { 82: 0800, 8D: "${tag} ${length} 9505 9F3704" } }
    payments:
      - amount: 10.00
        issuer: { decision: "${issuer}" }
        expectations:
          card:
            sequence: [{ command: GENERATE AC }, { command: GENERATE AC, tags: { "${tag}": "${sent}" } }]
            never: *no-authentication

  - id: ISS-24
    name: the card is told of a decline without its issuer
    description: If the issuer is not reached and the default codes decline, the response code is Z3.
    tags: [issuer]
    requirements: [Book 4 12.2.1]
    ics: [online]
    card: { extends: online, tags: { 8D: 8A02 9505 9F3704, 9F0D: 8000000000 } }
    payments:
      - amount: 10.00
        issuer: { decision: unreachable }
        expectations:
          card: { sequence: [{ command: GENERATE AC }, { command: GENERATE AC, tags: { 8A: { text: Z3 } } }] }

  - id: ISS-${n}
    name: a script goes on after ${status}
    description: For a script's command, a status word that starts with 90, 62 or 63 is no error.
    tags: [issuer]
    requirements: [Book 3 10.10]
    ics: [online]
    cases:
      - { n: 25, status: 6283, before: true }
      - { n: 26, status: 6300, before: true }
      - { n: 27, status: 6200, before: false }
      - { n: 28, status: 63C2, before: false }
    card: { extends: online, rules: [{ when: { ins: FE }, status: "${status}" }] }
    payments:
      - amount: 10.00
        issuer: { scripts: [{ before: "${before}", command: [*unknown, 80CA9F1700] }] }
        expectations: { card: { sequence: [{ ins: FE }, { command: GET DATA, p2: 17 }] } }

  - id: ISS-${n}
    name: a script stops after ${status}
    description: For a script's command, any status word that does not start with 90, 62 or 63 is an error.
    tags: [issuer]
    requirements: [Book 3 10.10]
    ics: [online]
    cases: [{ n: 17, status: 6985 }, { n: 18, status: 6A82 }, { n: 19, status: 6400 }]
    card: { extends: online, rules: [{ when: { ins: FE }, status: "${status}" }] }
    payments:
      - amount: 10.00
        issuer: { scripts: [{ before: true, command: [*unknown, APPLICATION BLOCK] }] }
        expectations: { card: { never: [{ command: APPLICATION BLOCK }] } }

  - id: ISS-20
    name: issuer authentication data of 16 bytes is passed on whole
    description: EXTERNAL AUTHENTICATE must have all of tag 91.
    tags: [issuer]
    requirements: [Book 3 10.9]
    ics: [online]
    card: online
    payments:
      - amount: 10.00
        authorization_response: 8A023030 9110 0102030405060708 090A0B0C0D0E0F10
        expectations:
          card: { sequence: [{ command: EXTERNAL AUTHENTICATE, data: 0102030405060708 090A0B0C0D0E0F10 }] }

  - id: ISS-29
    name: a script of 128 bytes is delivered
    description: A terminal must take scripts of this length in all.
    tags: [issuer]
    requirements: [Book 4 6.3.9]
    ics: [online]
    card: { extends: online, rules: [{ when: { ins: FE }, status: 9000 }] }
    payments:
      - amount: 10.00
        issuer:
          scripts:
            - >
              727E 867C 84FE0000 77
              ABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABAB
              ABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABAB
              ABABABABABABABABABABABABABABABABABABABABABABAB
        expectations: { card: { sequence: [*tc, { ins: FE }] } }

  - id: ISS-30
    name: any error from EXTERNAL AUTHENTICATE is noted
    description: The terminal must note that issuer authentication failed, and still ask for what the issuer decided.
    tags: [issuer]
    requirements: [Book 3 10.9]
    ics: [online]
    card: { extends: online, rules: [{ when: { command: EXTERNAL AUTHENTICATE }, status: 6A88 }] }
    payments:
      - amount: 10.00
        issuer: { decision: approve }
        expectations: { card: { sequence: [{ command: EXTERNAL AUTHENTICATE }, { command: GENERATE AC, tags: { 95: xxxxxxxx4x } }] } }

  - id: ISS-31
    name: a forged cryptogram is declined
    description: The issuer finds the ARQC wrong and declines, and so must the terminal.
    tags: [issuer]
    requirements: [Book 2 8.1, Book 3 10.11]
    ics: [online]
    card: { extends: online, spoil: cryptogram }
    payments:
      - amount: 10.00
        expectations: { outcome_status: DECLINED, issuer: { arqc: invalid }, card: { sequence: [*aac] } }

  - id: ISS-32
    name: an application that a script has blocked is not used again
    description: The first payment delivers the script, and the second must find the application blocked.
    tags: [issuer]
    requirements: [Book 3 10.10, Book 1 12.4]
    ics: [online]
    card: online
    payments:
      - amount: 10.00
        issuer: { scripts: [APPLICATION BLOCK] }
        expectations: { outcome_status: APPROVED }
      - amount: 10.00
        expectations:
          outcome_status: [END APPLICATION, TRY ANOTHER INTERFACE]
          card: { sequence: [{ command: SELECT, status: 6283 }], never: [{ command: GET PROCESSING OPTIONS }] }

  - id: ISS-33
    name: a card without issuer authentication is not sent the ARPC
    description: By its AIP, the card has no EXTERNAL AUTHENTICATE.
    tags: [issuer]
    requirements: [Book 3 10.9]
    ics: [online]
    card: { extends: online, tags: { 82: 0800 } }
    payments:
      - amount: 10.00
        expectations: { outcome_status: APPROVED, issuer: { arqc: valid }, card: { never: *no-authentication } }
