//! Scripts, from each way in. Their control flow and timing are tested beside the engine, on a
//! paused clock.

use crate::rig::{
    fitnesse::{Fit, html},
    *,
};

const SECOND: &str = "019529cd-9418-7071-8703-04a0657f524b";

fn tap(bench: &str) -> String {
    format!(
        "<TestStep asynchronous='true'><StartPayment bench='{bench}' amount='1'/><TestAssertion \
         field='status' equals='APPROVED'/></TestStep>"
    )
}

fn script(case: &str) -> String {
    format!("<TestSuite><TestCase>{case}</TestCase></TestSuite>")
}

#[tokio::test]
async fn the_examples_pass_from_each_way_in() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--count", "2", "--probe"]).await;
    for (what, words) in [
        ("scripts", "4 passed"),
        ("suites/scripts", "4 passed"),
        ("suites/scripts/tests/fallback.xml", "2 passed"),
    ] {
        let output = daemon
            .cli(&["run", what, "--poi", POI, "--probe"])
            .await
            .exits(0);
        assert_has(&output.stdout, words);
    }
    let table = format!("|Query:Suite|{POI}|scripts|*two*|\n|verdict|\n|PASS|\n|PASS|");
    assert_eq!(
        Fit::start(daemon.command(&[]))
            .await
            .page(&html(&table))
            .await
            .1,
        [2, 0, 0, 0]
    );
}

#[tokio::test]
async fn a_failure_shows_the_path_to_the_line_that_decided() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let output = daemon
        .cli(&[
            "run",
            "suites/scripts/tests/fallback.xml",
            "0",
            "--set",
            "card=4F01F0",
            "--set",
            "crad=x",
        ])
        .await
        .exits(1);
    assert_has(&output.stderr, "no script uses the parameter `crad`");
    assert_has(
        &output.stdout,
        "line 9, TestStep `pay 5.00`: authorization.outcome_parameter_set.status: expected \
         APPROVED or ONLINE REQUEST, got END APPLICATION",
    );
    let shown = daemon.cli(&["show", "last", "0"]).await.stdout;
    let path = shown
        .lines()
        .skip_while(|line| !line.starts_with("LINE"))
        .take_while(|line| !line.is_empty());
    insta::assert_snapshot!(
        path.map(|line| line.trim_end_matches(|c: char| c.is_ascii_digit() || c == ' '))
            .collect::<Vec<_>>()
            .join("\n")
    );
}

#[tokio::test]
async fn a_suite_that_mixes_tests_with_scripts_runs_as_its_file_says() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let pay = |config: &str, status: &str| {
        format!(
            "<TestStep><StartPayment {config} amount='5' card='{MASTERCARD}'/><TestAssertion \
             field='status' equals='{status}'/></TestStep>"
        )
    };
    let online = "emvs: {m: {kernel: 02, aid: A000000004, tlv: DF812306000000000000}}\n\
         emv_lists: {l: {name: l, emvs: [m]}}\nemv_config: {name: online, emv_nominal_list: l}";
    daemon
        .folder
        .write("suites/mixed/configs/online.yaml", online);
    daemon
        .folder
        .write("suites/mixed/tests/a.json", expects_approval().to_string());
    daemon.folder.write(
        "suites/mixed/tests/b.XML",
        format!(
            "\u{FEFF}{}",
            script(&(pay("config='online'", "ONLINE REQUEST") + &pay("", "APPROVED")))
        ),
    );
    daemon.folder.write(
        "suites/mixed/suite.yaml",
        "tests: [{name: a, poi_config: &s {emv_config: shop}}, {name: b, poi_config: *s}, \
         {name: a, poi_config: *s}]",
    );
    for what in ["mixed", "suites/mixed"] {
        let run = daemon.cli(&["run", what, "--json"]).await.exits(0).json();
        assert_eq!(
            run["results"]
                .as_array()
                .unwrap()
                .iter()
                .map(|test| text(&test["name"]))
                .collect::<Vec<_>>(),
            ["a", "case 0", "a"]
        );
    }
}

#[tokio::test]
async fn two_asynchronous_payments_are_in_flight_together() {
    let daemon = Daemon::start().await;
    let mut first = Device::poi(&daemon).await;
    let _probe = Device::probe(&daemon).await;
    let mut second = Device::named(&daemon, "second").await;
    let run = daemon
        .submit(json!({
            "script": script(&(tap("${poi}") + &tap("${other}"))),
            "parameters": {"other": "second"},
        }))
        .await;
    let ours = first.log_in().await;
    let theirs = second.log_in().await;
    let request = first.expect(1003).await;
    let _ = second.pay(&theirs, APPROVED).await;
    ours.write(&request, json!({"authorization": APPROVED}))
        .await;
    first.reply(&request, 0).await;

    let test = daemon.tests(&run).await.remove(0);
    assert_eq!(test["verdict"], "PASS");
    for payment in test["payments"].as_array().unwrap() {
        assert_eq!(payment["checks"][0]["ok"], true);
    }
    assert_eq!(
        test["trail"]["decided_by"],
        json!({"element": "TestCase", "name": null, "line": 1})
    );
}

#[tokio::test]
async fn runs_that_want_the_same_two_benches_in_opposite_order_all_finish() {
    let daemon = Daemon::start().await;
    let shop = |bench| {
        tap(bench).replace(
            "amount",
            &format!("config='shop' card='{MASTERCARD}' amount"),
        )
    };
    let mut runs = Vec::new();
    for (first, second) in [(POI, SECOND), (SECOND, POI)].repeat(5) {
        runs.push(
            daemon
                .submit(json!({"poi_id": first, "script": script(&(shop(first) + &shop(second)))}))
                .await,
        );
    }
    let _sim = daemon.sim(&["--count", "2"]).await;
    for run in runs {
        assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
    }
}

/// Returns a script's run that has made its payment, and has an hour's delay before it.
async fn delayed_run(daemon: &Daemon, poi: &mut Device) -> String {
    let case = format!("{}<TestStep stepDelay='1h'/>", tap(POI));
    let run = daemon.submit(json!({"script": script(&case)})).await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;
    run
}

#[tokio::test]
async fn a_cancel_cuts_a_delay_short() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = delayed_run(&daemon, &mut poi).await;
    daemon.cancel(&run).await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE cancelled"]);
}

#[tokio::test]
async fn a_crash_in_a_delay_is_no_pass() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = delayed_run(&daemon, &mut poi).await;
    let daemon = daemon.restart("KILL").await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE interrupted"]);
}

#[tokio::test]
async fn verify_gives_each_cases_outlook_or_every_fault_with_its_place() {
    let daemon = Daemon::start().await;
    let faulty = r#"<TestSuite>
  <Thread name="purchase">
    <TestStep stepDurration="3">
      <StartPayment amount="${amout}" card="${card}"/>
      <TestAssertion field="staus" equals="APPROVED"/>
      <TestAssertion field="cvm" oneOf="NO CVM, ONLIN PIN"/>
    </TestStep>
  </Thread>
  <TestCase>
    <SetParameter name="amount" value="5.00"/>
    <ThreadRef name="purchase"/>
    <ThreadRef name="purchse"/>
    <Join type="andjion"/>
  </TestCase>
</TestSuite>"#;
    daemon.folder.write("bad/1.xml", faulty);
    daemon.folder.write("bad/2.xml", script("<TestStpe/>"));
    daemon.folder.write("bad/3.xml", script("<Thread>"));
    daemon.folder.write(
        "bad/4.xml",
        script("<TestStep><StartPayment amount='1' config='shpo'/></TestStep>"),
    );
    daemon
        .folder
        .write("bad/5.xml", script("<TestStep stepDelay=5/>"));
    daemon
        .folder
        .write("bad/6.xml", script("<Join type='andjoin'/>"));
    insta::assert_snapshot!(
        daemon
            .cli(&["verify", "suites/scripts"])
            .await
            .exits(0)
            .stdout
            + &daemon.cli(&["verify", "bad"]).await.exits(1).stdout
    );

    let (status, problem) = daemon
        .post("runs", &json!({"poi_id": POI, "script": faulty}))
        .await;
    assert_eq!(status, 422);
    assert_eq!(daemon.items("runs").await.len(), 0);
    assert_has(
        text(&problem["detail"]),
        "script:12:5: unknown thread `purchse`; did you mean `purchase`?",
    );
}

#[tokio::test]
#[ignore = "needs SPIN and a C compiler"]
async fn spin_finds_just_the_endings_that_verify_lists() {
    let folder = Folder::with_example("").await;
    // Besides the examples, cases in which threads race to end the case.
    let races = [
        "<Thread asynchronous='true'><Fail/></Thread><Thread asynchronous='true'><Pass/></Thread>",
        "<Thread asynchronous='true'><Exception/></Thread><TestStep/>",
        "<Thread asynchronous='true'><Fail/></Thread><Thread asynchronous='true'/><Join \
         type='orjoin'/>",
        "<TestStep name='a' asynchronous='true'/><Thread \
         asynchronous='true'><Pass/></Thread><Join type='andjoin' of='a'/>",
    ];
    folder.write(
        "suites/scripts/tests/races.xml",
        script(&races.join("</TestCase><TestCase>")),
    );
    folder.write(
        "model.pml",
        folder
            .run(&["verify", "--promela", "suites/scripts"])
            .await
            .exits(0)
            .stdout,
    );
    let listed = folder.run(&["verify", "suites/scripts"]).await.stdout;
    let cases: Vec<_> = listed
        .lines()
        .skip(1)
        .take_while(|line| !line.is_empty())
        .collect();
    assert_eq!(cases.len(), 8);
    for (index, case) in cases.iter().enumerate() {
        for verdict in ["NONE", "PASS", "FAIL", "NON CONCLUSIVE"] {
            let case_flag = format!("-DCASE={index}");
            let never = format!("-DNEVER={}", verdict.replace(' ', "_"));
            let spin = [&case_flag, &never, "-a", "model.pml"];
            folder.run_tool("spin", &spin).await.exits(0);
            let compile = ["-DSAFETY", "-w", "-o", "pan", "pan.c"];
            folder.run_tool("cc", &compile).await.exits(0);
            let report = folder.run_tool("./pan", &["-n"]).await.stdout;
            if case.contains(verdict) {
                assert_has(&report, "assertion violated");
            } else {
                assert_has(&report, "errors: 0");
            }
        }
    }
}
