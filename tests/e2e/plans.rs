//! Many tests from few files: cases, defaults, overrides, identities, selections and capabilities.

use std::fs;

use crate::rig::{
    fitnesse::{Fit, html},
    *,
};

const SUITE: &str = "capabilities: [online-pin, signature]
defaults: { poi_config: { emv_config: shop }, tags: nightly, ics: online-pin }";

const GRID: &str = r#"id: CVM-${scheme}-${amount}
name: ${scheme} at ${amount} asks for ${cvm}
tags: [cvm, "${scheme}"]
requirements: [LIM-10, LIM-3]
matrix:
  app:
    - { scheme: mastercard, aid: A0000000041010 }
    - { scheme: visa, aid: A0000000031010 }
cases:
  - { amount: 20.00, cvm: NO CVM }
  - { amount: 20.01, cvm: ONLINE PIN }
poi_config: { override: { all: { DF8126: 000000002000 } } }
vcard: 4F07${aid}
payments:
  - amount: ${amount}
    expectations:
      duration: { max: 1m }
      authorization:
        outcome_parameter_set: { cvm: "${cvm}" }
"#;

const SMALL: &str = "ics: []\nmatrix: { amount: [1.00, 2.00] }\nvcard: 4F07A0000000041010\n\
     payments:\n  - amount: ${amount}";

fn write_plan(folder: &Folder) {
    folder.write("suites/plan/suite.yaml", SUITE);
    folder.write("suites/plan/tests/grid.yaml", GRID);
    folder.write("suites/plan/tests/small.yaml", SMALL);
}

async fn lab() -> (Daemon, Process) {
    let daemon = Daemon::start().await;
    write_plan(&daemon.folder);
    let sim = daemon.sim(&[]).await;
    (daemon, sim)
}

#[tokio::test]
async fn a_dry_run_lists_the_expanded_tests_without_a_daemon() {
    let folder = Folder::with_example("").await;
    write_plan(&folder);
    let listed = folder
        .run(&["run", "suites/plan", "--dry-run", "--ics", "Signature"])
        .await
        .exits(0);
    insta::assert_snapshot!(listed.stdout);
}

#[tokio::test]
async fn each_case_is_a_test_with_its_identity_from_a_suite_a_path_or_a_request() {
    let (daemon, _sim) = lab().await;
    for tests in ["plan", "suites/plan"] {
        let run = daemon.cli(&["run", tests, "--json"]).await.exits(0).json();
        assert_eq!(run["counts"]["pass"], 6);
        let last = &run["results"][3];
        assert_eq!(last["id"], "CVM-visa-20.01");
        assert_eq!(last["tags"], json!(["nightly", "cvm", "visa"]));
        assert_eq!(last["requirements"], json!(["LIM-10", "LIM-3"]));
    }
    let test =
        json!({"matrix": {"amount": ["1.00", "2.00"]}, "payments": [{"amount": "${amount}"}]});
    let run = daemon.submit(json!({"tests": [test]})).await;
    assert_eq!(daemon.tests(&run).await[1]["name"], "test 0 [amount=2.00]");
    let stored = daemon.get(&format!("runs/{run}/tests/1")).await;
    assert_eq!(
        stored["definition"]["test"]["payments"][0]["amount"],
        "2.00"
    );
}

#[tokio::test]
async fn the_command_selects_tests_by_tag_id_or_list() {
    let (daemon, _sim) = lab().await;
    let indexes = async |arguments: &[&str]| {
        let listed = daemon
            .cli(&[&["run", "plan", "--dry-run", "--json"], arguments].concat())
            .await
            .exits(0)
            .json();
        let run = daemon
            .cli(&[&["run", "plan", "--json"], arguments].concat())
            .await
            .exits(0)
            .json();
        let names = |tests: &Value| {
            Vec::from_iter(
                tests
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|test| test["name"].clone()),
            )
        };
        assert_eq!(names(&listed["tests"]), names(&run["results"]));
        Vec::from_iter(
            listed["tests"]
                .as_array()
                .unwrap()
                .iter()
                .map(|test| test["index"].as_u64().unwrap()),
        )
    };
    assert_eq!(indexes(&["--tag", "cvm", "--tag", "VISA"]).await, [2, 3]);
    assert_eq!(
        indexes(&["--skip-tag", "visa", "--skip-tag", "mastercard"]).await,
        [4, 5]
    );
    assert_eq!(indexes(&["cvm-visa-20.00, small*, 0"]).await, [2, 4, 5, 0]);
}

#[tokio::test]
async fn a_selection_that_fits_no_test_is_refused() {
    let (daemon, _sim) = lab().await;
    let output = daemon
        .cli(&["run", "suites/plan", "--tag", "vsia"])
        .await
        .exits(2);
    assert_has(&output.stderr, "did you mean `visa`?");
    let (status, problem) = daemon
        .post(
            "runs",
            &json!({"poi_id": POI, "suite": "plan", "tags": ["visa", "mastercard"]}),
        )
        .await;
    assert_eq!(status, 422);
    assert_eq!(text(&problem["code"]), "invalid_selection");
}

#[tokio::test]
async fn the_dashboard_selects_tests_by_tag() {
    let (daemon, _sim) = lab().await;
    let form = [
        ("suite", "plan"),
        ("place", &format!("poi:{POI}")),
        ("tags", "cvm, "),
        ("skip_tags", "visa"),
    ];
    daemon
        .request(reqwest::Method::POST, "/runs")
        .form(&form)
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    assert_eq!(daemon.items("runs?limit=1").await[0]["tests"], 2);
}

#[tokio::test]
async fn a_wiki_selects_tests_by_name_or_tag() {
    let (daemon, _sim) = lab().await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    let table = format!(
        "|Query:Suite|{POI}|plan|*20.01*|tags: cvm|skip tags: visa|\n|id|verdict|\n\
         |CVM-mastercard-20.01|PASS|"
    );
    assert_eq!(fit.page(&html(&table)).await.1, [2, 0, 0, 0]);
}

#[tokio::test]
async fn a_wiki_cell_takes_the_matchers_of_a_test() {
    let (daemon, _sim) = lab().await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    let table = format!(
        "|Payments|{POI}|shop|\n|amount|card|84?|9F02?|\n\
         |5.00|{MASTERCARD}|{{prefix: A0, length: 7}}|{{min: 501}}|"
    );
    assert_eq!(fit.page(&html(&table)).await.1, [1, 1, 0, 0]);
}

#[tokio::test]
async fn a_renamed_test_is_still_known_by_its_id() {
    let (daemon, _sim) = lab().await;
    daemon.cli(&["run", "plan"]).await.exits(0);
    daemon
        .folder
        .edit("suites/plan/tests/grid.yaml", "asks for", "needs");
    daemon
        .folder
        .edit("suites/plan/tests/small.yaml", "ics: []", "id: S-${amount}");
    daemon.cli(&["run", "plan"]).await.exits(0);
    assert_has(
        &daemon.cli(&["diff", "previous", "last"]).await.stdout,
        "0 tests changed, 6 unchanged",
    );
    for test in ["CVM-visa-20.00", "visa at 20.00 asks for NO CVM", "S-1.00"] {
        let history = daemon
            .cli(&["history", test, "--json"])
            .await
            .exits(0)
            .json();
        assert_eq!(history["items"].as_array().unwrap().len(), 2, "{test}");
    }
    daemon.folder.write(
        "golden.json",
        daemon.cli(&["record", "last"]).await.exits(0).stdout,
    );
    daemon.cli(&["rejudge", "previous", "plan"]).await.exits(0);
    daemon.folder.edit(
        "suites/plan/tests/grid.yaml",
        "000000002000",
        "000000009000",
    );
    let output = daemon.cli(&["rejudge", "previous", "plan"]).await.exits(3);
    assert_has(&output.stdout, "asks the terminal something else");

    let again = daemon
        .cli(&["run", "golden.json", "--tag", "visa", "--json"])
        .await
        .exits(0)
        .json();
    assert_eq!(again["results"][1]["id"], "CVM-visa-20.01");
}

#[tokio::test]
async fn the_trace_lists_the_tests_of_each_requirement_as_plain_text() {
    let (daemon, _sim) = lab().await;
    daemon.folder.edit(
        "suites/plan/tests/grid.yaml",
        "20.01, cvm: ONLINE PIN",
        "20.01, cvm: NO CVM",
    );
    daemon.folder.edit(
        "suites/plan/tests/small.yaml",
        "ics: []",
        "requirements: ['=1+1']\nname: '@a \"b\", <c> ${amount}'",
    );
    daemon
        .cli(&["run", "plan", "0-1, 4", "--html", "report.html"])
        .await
        .exits(1);
    insta::assert_snapshot!(
        daemon
            .cli(&["report", "last", "trace"])
            .await
            .exits(0)
            .stdout
    );
    let report = fs::read_to_string(daemon.folder.path("report.html")).unwrap();
    assert_has(&report, ">LIM-3</td><td><span class=\"badge fail\">");
    assert!(!report.contains("<c>"));
}

#[tokio::test]
async fn the_summary_counts_what_a_capability_left_out() {
    let (daemon, _sim) = lab().await;
    let run = daemon
        .cli(&["run", "plan", "--ics", "SIGNATURE"])
        .await
        .exits(0);
    assert_has(
        &run.stdout,
        "Left out for a capability: 4 tests by `online-pin`",
    );
    assert!(!run.stderr.contains("warning"));
}

#[tokio::test]
async fn a_capability_that_the_suite_does_not_list_is_refused() {
    let (daemon, _sim) = lab().await;
    for (tests, code) in [("plan", 4), ("suites/plan", 2)] {
        let refused = daemon
            .cli(&["run", tests, "--ics", "onlin pin"])
            .await
            .exits(code);
        assert_has(
            &refused.stderr,
            "unknown capability `onlin pin`; did you mean `online-pin`?",
        );
    }
    daemon.folder.edit(
        "suites/plan/tests/small.yaml",
        "ics: []",
        "ics: [onlin-pin]",
    );
    assert_has(
        &daemon.cli(&["verify", "suites/plan"]).await.exits(1).stdout,
        "small.yaml:1:7: unknown capability",
    );
}

#[tokio::test]
async fn without_a_list_a_misspelt_capability_is_warned_of() {
    let (daemon, _sim) = lab().await;
    daemon.folder.edit(
        "suites/plan/tests/small.yaml",
        "ics: []",
        "ics: [onlin-pin]",
    );
    daemon.folder.edit(
        "suites/plan/suite.yaml",
        "capabilities: [online-pin, signature]",
        "",
    );
    let run = daemon
        .cli(&["run", "plan", "--ics", "Online_PIN"])
        .await
        .exits(0);
    assert_has(
        &run.stderr,
        "a test names the capability `onlin-pin`, and the run declares `Online_PIN`",
    );
}

#[tokio::test]
async fn an_error_in_a_case_names_the_case_at_its_line() {
    let folder = Folder::with_example("").await;
    let mut errors = String::new();
    let huge = format!(
        "matrix:\n{}  app:",
        String::from_iter((0..30).map(|key| format!("  k{key}: [0, 1, 2, 3, 4]\n")))
    );
    for (from, to) in [
        ("20.01, cvm: ONLINE PIN", "20.01, cvm: ONLINE PN"),
        ("20.01, cvm: ONLINE PIN", "20.01"),
        ("20.01, cvm: ONLINE PIN", "20.01, cvm: NO CVM, limit: 5"),
        ("\"${cvm}\" }", "${cvm} }"),
        ("CVM-${scheme}-", "CVM-"),
        ("{ all:", "{ A000000025:"),
        ("{ max: 1m }", "{ max: 500 }"),
        (
            "outcome_parameter_set: { cvm: \"${cvm}\" }",
            "data_record: { tags: { 95: { bits: { expird application: true } } } }",
        ),
        (
            "outcome_parameter_set: { cvm: \"${cvm}\" }",
            "data_record: { tags: { 9F03: { same_as: trd } } }",
        ),
        ("matrix:\n  app:", &huge),
    ] {
        write_plan(&folder);
        folder.edit("suites/plan/tests/grid.yaml", from, to);
        errors += &folder.run(&["verify", "suites/plan"]).await.exits(1).stdout;
    }
    insta::assert_snapshot!(errors);
}

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn the_plan_of_54_tests_runs_with_the_vendors_configuration() {
    let daemon = Daemon::start().await;
    daemon.folder.add_vendor_files();
    let _sim = daemon.sim(&[]).await;
    let plan = include_str!("../../examples/plans/cvm-limits.yaml");
    daemon.folder.write("plan.yaml", plan);
    assert_has(
        &daemon.cli(&["run", "plan.yaml"]).await.exits(0).stdout,
        "54 tests, 54 passed",
    );
    assert!(plan.lines().count() < 40);
}

#[tokio::test]
async fn a_tests_override_adds_to_that_of_the_defaults() {
    let daemon = Daemon::start().await;
    let defaults = "defaults: { poi_config: { emv_config: shop, override: { all: { 9F1B: 00000001, \
         9F1A: 0250 } } } }";
    daemon.folder.write("suites/plan/suite.yaml", defaults);
    daemon.folder.write(
        "suites/plan/tests/a.yaml",
        "poi_config: { override: { all: { 9F1A: 0840 } } }\npayments: [{ amount: 1 }]",
    );
    let run = daemon.submit(json!({"suite": "plan"})).await;
    let test = daemon.get(&format!("runs/{run}/tests/0")).await;
    assert_eq!(
        test["config"]["poi_config"]["override"],
        json!({"all": {"9F1A": "0840", "9F1B": "00000001"}})
    );
}

#[tokio::test]
async fn a_variable_may_leave_a_part_with_nothing_to_check() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let test = "
poi_config: { emv_config: shop }
vcard: 4F07A0000000041010
cases: [{ absent: [], fields: {} }, { absent: [9F02], fields: {} }]
payments:
  - amount: 1
    expectations:
      restart: { error_indication: '${fields}' }
      authorization: { data_record: { tags_not_present: '${absent}' } }
";
    daemon.folder.write("suites/test.yaml", test);
    daemon.cli(&["run", "suites/test.yaml"]).await.exits(1);
    assert_eq!(daemon.verdicts("last").await, ["PASS", "FAIL expectation"]);
}
