//! Reports, and the schemas of the documents.

use tokio::process::Command;

use crate::rig::*;

/// A run with a PASS and a FAIL, whose third payment is in flight and whose fourth test has yet to
/// start.
async fn half_done(daemon: &Daemon) -> (Process, Device, String) {
    let mut poi = Device::poi(daemon).await;
    let tests =
        ["passes", "fails <&> \u{1}", "hangs", "waits"].map(|name| named(name, expects_approval()));
    daemon
        .folder
        .write("four.json", json!({"tests": tests}).to_string());
    let cli = Process::start(&mut daemon.command(&[
        "run",
        "four.json",
        "--junit",
        "reports/out.xml",
        "--html",
        "out.html",
    ]));
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;
    poi.pay(&switcloud, DECLINED).await;
    poi.expect(1003).await;
    (
        cli,
        poi,
        text(&daemon.items("runs").await[0]["id"]).to_owned(),
    )
}

#[tokio::test]
async fn the_files_of_an_interrupted_run_are_the_reports_that_the_api_serves() {
    let daemon = Daemon::with("[timeouts]\nstop = '10ms'").await;
    let (mut cli, _poi, run) = half_done(&daemon).await;
    let so_far = daemon.get(&format!("runs/{run}/report")).await;
    assert_eq!(so_far, daemon.cli(&["show", &run, "--json"]).await.json());
    assert_eq!(
        (&so_far["state"], &so_far["results"][2]["verdict"]),
        (&json!("running"), &Value::Null)
    );

    let daemon = daemon.restart("TERM").await;
    cli.end().await.exits(1);
    for (format, file) in [("junit", "reports/out.xml"), ("html", "out.html")] {
        let written = std::fs::read_to_string(daemon.folder.path(file)).unwrap();
        assert_eq!(
            written,
            daemon.cli(&["report", &run, format]).await.exits(0).stdout
        );
        assert_has(&written, "interrupted");
        assert_has(&written, "authorization.outcome_parameter_set.status");
        assert!(!written.contains("src=") && !written.contains("href="));
    }
}

#[tokio::test]
async fn a_report_that_cannot_be_written_starts_no_run() {
    let daemon = Daemon::start().await;
    let output = daemon
        .cli(&[
            "run",
            "example",
            "--poi",
            POI,
            "--junit",
            "swittest.toml/out.xml",
        ])
        .await
        .exits(2);
    assert_has(&output.stderr, "cannot write swittest.toml/out.xml");
    assert_eq!(daemon.items("runs").await.len(), 0);
}

#[tokio::test]
async fn a_command_that_cannot_follow_its_run_to_the_end_still_writes_a_whole_report() {
    for trouble in ["two SIGTERMs", "SIGHUP", "a dead daemon"] {
        let daemon = Daemon::start().await;
        let (mut cli, _poi, _) = half_done(&daemon).await;
        cli.stdout.line_with("FAIL").await;
        match trouble {
            "SIGHUP" => cli.signal("HUP").await,
            "a dead daemon" => daemon.process.signal("KILL").await,
            _ => {
                cli.signal("TERM").await;
                cli.stderr.line_with("cancelled").await;
                cli.signal("TERM").await;
            }
        }
        cli.end()
            .await
            .exits(if trouble == "a dead daemon" { 4 } else { 3 });
        let junit = std::fs::read_to_string(daemon.folder.path("reports/out.xml")).unwrap();
        for part in [
            r#"tests="3" failures="1" errors="1""#,
            r#"value="interrupted""#,
            "only 2 of the run's 4 tests",
            "</testsuites>",
        ] {
            assert_has(&junit, part);
        }
    }
}

#[tokio::test]
async fn a_run_whose_bench_never_came_is_an_error_in_junit_and_no_two_cases_have_one_name() {
    let daemon = Daemon::with("timeouts.bench = '0s'").await;
    let run = daemon
        .submit(json!({"tests": vec![named("same", expects_approval()); 2]}))
        .await;
    daemon.ended(&run).await;
    let junit = daemon.cli(&["report", &run, "junit"]).await.exits(0).stdout;
    assert_has(
        &junit,
        r#"<testsuites name="swittest" tests="3" failures="0" errors="1" time="0.000">"#,
    );
    assert_has(&junit, r#"<testcase name="same (test 1)""#);
    assert_has(
        &junit,
        r#"<error type="run" message="the run is NOT RUN (finished; 0 passed, 2 not run): bench_unavailable: "#,
    );
}

async fn python(folder: &Folder, program: &str) -> String {
    let mut python = Command::new("/usr/bin/python3");
    Process::start(python.args(["-c", program]).current_dir(folder.path("")))
        .end()
        .await
        .exits(0)
        .stdout
}

#[tokio::test]
#[ignore = "needs Python with junitparser"]
async fn an_independent_reader_gives_the_runs_counts() {
    const READ: &str = "
import junitparser
xml = junitparser.JUnitXml.fromfile('report.xml')
print(xml.tests, xml.failures, xml.errors, xml.skipped)
xml.update_statistics()
print(xml.tests, xml.failures, xml.errors, xml.skipped)
";
    let read = async |daemon: &Daemon, run: &str| {
        daemon.folder.write(
            "report.xml",
            daemon
                .text(&format!("/api/v1/runs/{run}/report?format=junit"))
                .await,
        );
        python(&daemon.folder, READ).await
    };
    let daemon = Daemon::start().await;
    let (_cli, _poi, run) = half_done(&daemon).await;
    assert_eq!(read(&daemon, &run).await, "4 1 0 2\n4 1 0 2\n");

    let daemon = daemon.restart("KILL").await;
    let interrupted = daemon.ended(&run).await;
    assert_eq!(interrupted["state"], "interrupted");
    assert_eq!(
        interrupted["counts"],
        json!({"pass": 1, "fail": 1, "non_conclusive": 1, "not_run": 1})
    );
    assert_eq!(read(&daemon, &run).await, "4 1 1 1\n4 1 1 1\n");

    let _sim = daemon.sim(&[]).await;
    let run = daemon.submit(approvals(600)).await;
    daemon.ended(&run).await;
    assert_eq!(read(&daemon, &run).await, "600 0 0 0\n600 0 0 0\n");
}

#[tokio::test]
#[ignore = "needs Python with jsonschema and PyYAML"]
async fn the_schemas_accept_the_examples_and_catch_a_misspelt_key() {
    const VALIDATE: &str = "
import glob, json, jsonschema, yaml
for kind, files in [('test', 'suites/example/tests/*'), ('suite', 'suites/example/suite.yaml'), ('scope', 'suites/configs/*'), ('bundle', 'golden.json')]:
    schema = json.load(open(kind + '.schema'))
    jsonschema.Draft202012Validator.check_schema(schema)
    documents = [json.loads(json.dumps(yaml.safe_load(open(file)), default=str)) for file in glob.glob(files)]
    print(kind, sum(map(jsonschema.Draft202012Validator(schema).is_valid, documents)))
";
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    daemon.cli(&["run", "example"]).await.exits(0);
    daemon.folder.write(
        "golden.json",
        daemon.cli(&["record", "last"]).await.exits(0).stdout,
    );
    for kind in ["test", "suite", "scope", "bundle"] {
        daemon.folder.write(
            &format!("{kind}.schema"),
            daemon.cli(&["schema", kind]).await.exits(0).stdout,
        );
    }
    assert_eq!(
        python(&daemon.folder, VALIDATE).await,
        "test 10\nsuite 1\nscope 1\nbundle 1\n"
    );
    daemon
        .folder
        .edit("suites/example/tests/01-low-value.yaml", "cvm:", "cmv:");
    daemon.folder.edit(
        "suites/example/tests/02-cvm-limit.yaml",
        "amount:",
        "amout:",
    );
    assert_has(&python(&daemon.folder, VALIDATE).await, "test 8\n");
}

#[tokio::test]
#[ignore = "needs Python with jsonschema and PyYAML"]
async fn the_schemas_accept_cases_cards_and_the_issuer() {
    const VALIDATE: &str = "
import glob, json, jsonschema, yaml
for kind, files in [('bundle', 'suites/*/tests/*'), ('suite', 'suites/*/suite.yaml'), ('card', 'suites/*/cards/*'), ('test', 'plan.yaml')]:
    for file in glob.glob(files):
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(open(file)))), json.load(open(kind + '.schema')))
    print(kind, len(glob.glob(files)))
";
    let folder = Folder::new();
    folder
        .run(&["init", "--suite", "emv-contact"])
        .await
        .exits(0);
    folder.write(
        "plan.yaml",
        include_str!("../../examples/plans/cvm-limits.yaml"),
    );
    for kind in ["test", "suite", "card", "bundle"] {
        folder.write(
            &format!("{kind}.schema"),
            folder.run(&["schema", kind]).await.exits(0).stdout,
        );
    }
    assert_eq!(
        python(&folder, VALIDATE).await,
        "bundle 7\nsuite 1\ncard 6\ntest 1\n"
    );
}
