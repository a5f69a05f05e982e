name: the CVM limit itself needs no PIN, and a cent more does
description: Payments are made in order, and the first that fails ends the test.
tags: [limits]
payments:
  - amount: 50.00
    expectations:
      authorization:
        outcome_parameter_set: { cvm: NO CVM }
  - amount: 50.01
    expectations:
      authorization:
        outcome_parameter_set: { cvm: ONLINE PIN }
