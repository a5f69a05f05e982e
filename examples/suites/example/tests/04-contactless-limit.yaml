name: above the contactless limit is not read
tags: [limits]
payments:
  - amount: 500.01
    expectations:
      authorization:
        outcome_parameter_set: { status: SELECT NEXT, data_record_present: false }
        error_indication: { l2: MAX LIMIT EXCEEDED }
      # The first signal that asks for a restart.
      restart:
        outcome_parameter_set: { start: C }
