//! How verifying a file grows with the tests that it expands to.

use std::time::Instant;

use crate::{
    rig::*,
    trials::{ratio, report, sized},
};

pub async fn measure() {
    let folder = Folder::with_example("").await;
    let mut each = Vec::new();
    for rows in [100, 1_000].map(sized) {
        let numbers = |count: usize| {
            Vec::from_iter((1..=count).map(|number| format!("{number:04}"))).join(", ")
        };
        let plan = format!(
            r#"id: CVM-${{limit}}-${{amount}}
name: ${{amount}} against ${{limit}}
tags: [cvm]
requirements: [LIM-3]
matrix: {{ limit: [{}], amount: [{}] }}
poi_config: {{ emv_config: shop, override: {{ all: {{ DF8126: "000000${{limit}}00" }} }} }}
vcard: {MASTERCARD}
payments:
  - amount: ${{amount}}.00
    expectations:
      authorization:
        outcome_parameter_set: {{ status: APPROVED }}
        data_record:
          tags: {{ 9F02: {{ same_as: trd }}, 95: {{ bits: {{ expired application: false }} }} }}
"#,
            numbers(100),
            numbers(rows)
        );
        folder.write("suites/plan.yaml", plan);
        let time = report(&format!("verify, {} tests", 100 * rows), async || {
            let start = Instant::now();
            folder.run(&["verify", "suites/plan.yaml"]).await.exits(0);
            start.elapsed()
        })
        .await;
        each.push(time / rows as f64);
    }
    ratio("for each test, large to small", each[1] / each[0]);
}
