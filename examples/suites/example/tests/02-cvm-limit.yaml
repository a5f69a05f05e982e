name: above the CVM limit asks for a PIN
# `swittest run example --tag limits` runs the tests with this tag.
tags: [limits]
payments:
  - amount: 75.00
    expectations:
      authorization:
        # A list accepts any one of its values.
        outcome_parameter_set: { status: [APPROVED, ONLINE REQUEST], cvm: ONLINE PIN }
