name: above the contactless limit is not read
poi_config: { emv_config: shop }
vcard: 4F07A0000000041010
payments:
  - amount: 500.01
    expectations:
      authorization:
        outcome_parameter_set: { status: SELECT NEXT, data_record_present: false }
        error_indication: { l2: MAX LIMIT EXCEEDED }
      # The first signal that asks for a restart.
      restart:
        outcome_parameter_set: { start: C }
