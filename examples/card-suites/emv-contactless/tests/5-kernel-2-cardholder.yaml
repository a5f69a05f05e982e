# Kernel 2's limits, its choice of CVM, and phones. The CVM limit is 50.00, and the floor limit 100.00. The transaction
# limit is 300.00, or 500.00 for a phone. Each applies only to an amount above it.
tests:
  - id: K2-LIMIT-${n}
    name: ${what}
    description: The TVR's bit for the floor limit must be ${over}, and the CVM ${cvm}.
    tags: [kernel-2, limits]
    requirements: ["Book C-2 ${step}"]
    ics: [kernel-2]
    cases:
      - { n: 1, step: S456.30, card: contactless-k2, amount: 50.00, over: false, cvm: NO CVM, what: an amount at the CVM limit needs no CVM }
      - { n: 2, step: S456.30, card: contactless-k2, amount: 50.01, over: false, cvm: ONLINE PIN, what: an amount above the CVM limit needs one }
      - { n: 3, step: S456.38, card: contactless-k2, amount: 100.00, over: false, cvm: ONLINE PIN, what: an amount at the floor limit does not exceed it }
      - { n: 4, step: S456.38, card: contactless-k2, amount: 100.01, over: true, cvm: ONLINE PIN, what: an amount above the floor limit is noted }
      - { n: 5, step: S456.14, card: contactless-k2, amount: 300.00, over: true, cvm: ONLINE PIN, what: an amount at the transaction limit is allowed }
      - { n: 6, step: S456.14, card: phone-k2, amount: 500.00, over: true, cvm: CONFIRMATION CODE VERIFIED, what: a phone has its own transaction limit }
    card: ${card}
    payments:
      - amount: ${amount}
        expectations:
          card: { sequence: [{ command: GENERATE AC, tags: { 95: { bits: { B4b8: "${over}" } } } }] }
          authorization: { outcome_parameter_set: { cvm: "${cvm}" } }

  - id: K2-LIMIT-${n}
    name: ${what}
    description: The kernel must ask for the next application, and for no cryptogram. There is none, so the payment ends.
    tags: [kernel-2, limits]
    requirements: [Book C-2 S456.15]
    ics: [kernel-2]
    cases:
      - { n: 7, card: contactless-k2, amount: 300.01, configuration: 20, what: an amount above the transaction limit is refused }
      - { n: 8, card: phone-k2, amount: 500.01, configuration: 20, what: an amount above a phone's limit is refused }
      - { n: 9, card: phone-k2, amount: 300.01, configuration: 00, what: a phone has a card's limit where on-device CVM is off }
    poi_config: { override: { A0000000041010: { DF811B: "${configuration}" } } }
    card: ${card}
    payments:
      - amount: ${amount}
        expectations:
          card: { never: [{ command: GENERATE AC }] }
          restart:
            outcome_parameter_set: { status: SELECT NEXT }
            error_indication: { l2: MAX LIMIT EXCEEDED }
          authorization: { outcome_parameter_set: { status: END APPLICATION } }

  - id: K2-LIMIT-10
    name: an amount above one application's limit leads to the next
    description: The second application has a limit of 400.00, and must be used in the same tap.
    tags: [kernel-2, limits]
    requirements: [Book C-2 S456.15, Book B 3.5.1.4]
    ics: [kernel-2]
    poi_config: { override: { A0000000043060: { DF8124: 000000040000 } } }
    card: { extends: contactless-k2, applications: [{ tags: { 87: 01 } }, { tags: { 4F: A0000000043060, 87: 02 } }] }
    payments:
      - amount: 350.00
        expectations:
          card: { sequence: [{ command: SELECT, data: A0000000043060 }, { command: GENERATE AC, count: 1 }] }
          restart: { outcome_parameter_set: { status: SELECT NEXT, start: C } }
          authorization: { outcome_parameter_set: { status: ONLINE REQUEST } }

  # Above the CVM limit the terminal has online PIN and signature, and up to it only "no CVM". In each list, X is 60.00
  # and Y is 80.00. The first digit of the CVM results may have the rule's bit for going on, or lack it.
  - id: K2-CVM-${n}
    name: ${what}
    description: With the rules ${rules}, the CVM must be ${cvm}, and the CVM results ${results}.
    tags: [kernel-2, cvm]
    requirements: ["Book C-2 ${step}", Book 3 10.5]
    ics: [kernel-2]
    cases:
      - { n: 01, step: CVM.18, amount: 10.00, rules: 4203 5E03 1F03, cvm: NO CVM, results: 1F0302, failed: false, what: a small amount takes the rule without a CVM }
      - { n: 02, step: CVM.18, amount: 70.00, rules: 4203 5E03 1F03, cvm: ONLINE PIN, results: x20300, failed: false, what: online PIN comes first }
      - { n: 03, step: CVM.18, amount: 70.00, rules: 5E03 4203 1F03, cvm: OBTAIN SIGNATURE, results: xE0300, failed: false, what: signature comes first }
      - { n: 04, step: CVM.12, amount: 70.00, rules: 4103 4403 1E03, cvm: OBTAIN SIGNATURE, results: 1E0300, failed: false, what: an offline PIN is passed over }
      - { n: 05, step: CVM.19, amount: 70.00, rules: 4100 1E00, cvm: OBTAIN SIGNATURE, results: 1E0000, failed: false, what: a rule that fails may lead to the next }
      - { n: 06, step: CVM.25, amount: 70.00, rules: 0100 1E00, cvm: NO CVM, results: 3F0001, failed: true, what: a rule that fails may end the list }
      - { n: 07, step: CVM.14, amount: 70.00, rules: 1F03, cvm: NO CVM, results: 3F0001, failed: true, what: a list without a usable rule fails }
      - { n: 08, step: CVM.24, amount: 70.00, rules: 0000 1E00, cvm: NO CVM, results: 000001, failed: true, what: a rule may say that the CVM fails }
      - { n: 09, step: CVM.12, amount: 70.00, rules: 0204 0205 0201 1E02, cvm: OBTAIN SIGNATURE, results: 1E0200, failed: false, what: rules for cash and cashback are passed over }
      - { n: 10, step: CVM.12, amount: 59.99, rules: 0206 1E00, cvm: ONLINE PIN, results: 020600, failed: false, what: an amount is under X }
      - { n: 11, step: CVM.12, amount: 60.00, rules: 0206 0207 1E00, cvm: OBTAIN SIGNATURE, results: 1E0000, failed: false, what: an amount that equals X is neither under it nor over it }
      - { n: 12, step: CVM.12, amount: 80.01, rules: 1E08 0209, cvm: ONLINE PIN, results: 020900, failed: false, what: an amount is over Y }
      - { n: 13, step: CVM.10, amount: 70.00, rules: 027F 1E00, cvm: OBTAIN SIGNATURE, results: 1E0000, failed: false, what: an unknown condition is passed over }
    card: { extends: contactless-k2, tags: { 8E: "00001770 00001F40 ${rules}" } }
    payments:
      - amount: ${amount}
        expectations:
          card:
            sequence:
              - command: GENERATE AC
                tags: { 9F34: "${results}", 95: { bits: { B3b8: "${failed}" } } }
          authorization: { outcome_parameter_set: { cvm: "${cvm}" } }

  - id: K2-CVM-${n}
    name: ${what}
    description: The third byte of the TVR must be ${third}, and `ICC data missing` ${missing}.
    tags: [kernel-2, cvm]
    requirements: ["Book C-2 ${step}"]
    ics: [kernel-2]
    cases:
      - { n: 14, step: CVM.18, cvm: ONLINE PIN, third: 04, missing: false, what: an online PIN is noted, card: contactless-k2 }
      - { n: 15, step: CVM.6, cvm: NO CVM, third: 00, missing: false, what: a card without cardholder verification gets none, card: { extends: contactless-k2, tags: { 82: 0980 } } }
      - { n: 16, step: CVM.8, cvm: NO CVM, third: 00, missing: true, what: a missing CVM list is noted, card: { extends: contactless-k2, without: [8E] } }
      - { n: 17, step: CVM.16, cvm: NO CVM, third: C0, missing: false, what: an unknown CVM is noted, card: { extends: contactless-k2, tags: { 8E: 00000000 00000000 1500 } } }
    card: ${card}
    payments:
      - amount: 70.00
        expectations:
          card:
            sequence:
              - command: GENERATE AC
                tags: { 95: { mask: 0000FF0000, value: "0000${third}0000", bits: { B1b6: "${missing}" } } }
          authorization: { outcome_parameter_set: { cvm: "${cvm}" } }

  - id: K2-CVM-${n}
    name: ${what}
    description: The kernel's own capabilities (DF8118 and DF8119) decide which rule applies.
    tags: [kernel-2, cvm]
    requirements: [Book C-2 S456.30]
    ics: [kernel-2]
    cases:
      - { n: 18, amount: 70.00, settings: { DF8118: 20 }, cvm: OBTAIN SIGNATURE, capabilities: 002008, receipt: YES, what: a terminal without online PIN takes a signature }
      - { n: 19, amount: 70.00, settings: { DF8118: 40 }, cvm: ONLINE PIN, capabilities: 004008, receipt: YES, what: an amount above the CVM limit needs a receipt }
      - { n: 20, amount: 10.00, settings: { DF8119: 48 }, cvm: ONLINE PIN, capabilities: 004808, receipt: N/A, what: a terminal may have online PIN for small amounts }
    poi_config: { override: { A0000000041010: "${settings}" } }
    card: contactless-k2
    payments:
      - amount: ${amount}
        expectations:
          authorization:
            outcome_parameter_set: { cvm: "${cvm}", receipt: "${receipt}" }
            data_record: { tags: { 9F33: "${capabilities}" } }

  - id: K2-CVM-21
    name: rules with an amount do not apply in another currency
    description: The card's currency is the dollar, so the rules for amounts under and over X must be passed over.
    tags: [kernel-2, cvm]
    requirements: [Book C-2 CVM.12, Book 3 10.5]
    ics: [kernel-2]
    card: { extends: contactless-k2, tags: { 9F42: 0840, 8E: 00001770 00001F40 0206 0207 1E00 } }
    payments:
      - amount: 70.00
        expectations:
          authorization: { outcome_parameter_set: { cvm: OBTAIN SIGNATURE } }

  - id: K2-PHONE-${n}
    name: ${what}
    description: The CVM must be ${cvm}, and the CVM results ${results}.
    tags: [kernel-2, phones]
    requirements: ["Book C-2 ${step}"]
    ics: [kernel-2]
    cases:
      - { n: 1, step: CVM.3, amount: 50.00, configuration: 20, cvm: NO CVM, results: 3F0002, what: a phone needs no CVM at the CVM limit }
      - { n: 2, step: CVM.4, amount: 50.01, configuration: 20, cvm: CONFIRMATION CODE VERIFIED, results: 010002, what: a phone verifies its holder above the CVM limit }
      - { n: 3, step: CVM.1, amount: 50.01, configuration: 00, cvm: ONLINE PIN, results: x20300, what: a phone's CVM list counts where on-device CVM is off }
    poi_config: { override: { A0000000041010: { DF811B: "${configuration}" } } }
    card: phone-k2
    payments:
      - amount: ${amount}
        expectations:
          card: { taps: 1, sequence: [{ command: GENERATE AC, tags: { 9F34: "${results}" } }] }
          authorization: { outcome_parameter_set: { status: [APPROVED, ONLINE REQUEST], cvm: "${cvm}" } }

  - id: K2-PHONE-${n}
    name: a phone that ${what} is tapped again
    description: The terminal must show SEE PHONE and restart. In the second tap, the holder has been verified.
    tags: [kernel-2, phones, taps]
    requirements: [Book C-2 S910.72, Book C-2 S910.73]
    ics: [kernel-2]
    cases:
      - { n: 4, what: wants its holder's code, interaction: 000100 }
      - { n: 5, what: wants an acknowledgement, interaction: 000200 }
    card: { extends: phone-k2, tags: { DF4B: "${interaction}" }, second_tap: { tags: { DF4B: 001000 } } }
    payments:
      - amount: 150.00
        expectations:
          card: { taps: 2, sequence: [{ command: GENERATE AC, tap: 1 }, { command: GENERATE AC, tap: 2 }] }
          restart: { outcome_parameter_set: { status: END APPLICATION, start: B } }
          authorization:
            outcome_parameter_set: { status: ONLINE REQUEST, cvm: CONFIRMATION CODE VERIFIED }
            intermediate_signals: [{ user_interface_request_data: { message_identifier: SEE PHONE } }]

  - id: K2-HOLDER-1
    name: the online PIN that is entered goes with the authorization
    description: If the kernel's CVM is online PIN, the terminal must take a PIN and write its block.
    tags: [kernel-2, cvm]
    requirements: [Book C-2 S456.30]
    ics: [kernel-2, cardholder]
    card: contactless-k2
    payments:
      - amount: 50.01
        cardholder: { pin: "1234" }
        expectations:
          authorization: { outcome_parameter_set: { cvm: ONLINE PIN }, transaction_data: { tags_present: [99] } }

  - id: K2-HOLDER-2
    name: a payment that is cancelled at the online PIN goes no further
    description: The terminal must neither approve the payment nor send it to the issuer.
    tags: [kernel-2, cvm]
    requirements: [Book C-2 S456.30]
    ics: [kernel-2, cardholder]
    card: contactless-k2
    payments:
      - amount: 50.01
        cardholder: { cancel: true }
        expectations:
          outcome_status: [END_APPLICATION, DECLINED]
          card: { sequence: [{ command: GENERATE AC, cryptogram: ARQC }] }
