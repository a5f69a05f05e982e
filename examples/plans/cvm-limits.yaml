# Six applications at three CVM limits, with three amounts around each: 54 tests. `MultiScheme` is the name of
# Switstack's sample configuration; name your own here.
id: CVM-${scheme}-${amount}
name: ${scheme} at ${amount} asks for ${cvm}
tags: [cvm, "${scheme}"]
requirements: [LIM-3]
matrix:
  application:
    - { scheme: mastercard, aid: A0000000041010, length: 07 }
    - { scheme: maestro, aid: A0000000043060, length: 07 }
    - { scheme: amex, aid: A00000002501, length: 06 }
    - { scheme: discover, aid: A0000001523010, length: 07 }
    - { scheme: visa, aid: A0000000031010, length: 07 }
    - { scheme: rupay, aid: A0000005241010, length: 07 }
cases:
  - { limit: 2500, amount: 24.99, cvm: NO CVM }
  - { limit: 2500, amount: 25.00, cvm: NO CVM }
  - { limit: 2500, amount: 25.01, cvm: ONLINE PIN }
  - { limit: 5000, amount: 49.99, cvm: NO CVM }
  - { limit: 5000, amount: 50.00, cvm: NO CVM }
  - { limit: 5000, amount: 50.01, cvm: ONLINE PIN }
  - { limit: 9000, amount: 89.99, cvm: NO CVM }
  - { limit: 9000, amount: 90.00, cvm: NO CVM }
  - { limit: 9000, amount: 90.01, cvm: ONLINE PIN }
poi_config:
  emv_config: MultiScheme
  override:
    # The CVM limit, and a contactless limit that is out of the way.
    ${aid}: { DF8126: "00000000${limit}", DF8124: 000000050000 }
vcard: 4F ${length} ${aid}
payments:
  - amount: ${amount}
    expectations:
      authorization:
        outcome_parameter_set: { cvm: "${cvm}" }
