//! `swittest slim`, with a test in FitNesse's place.

use tokio::io::AsyncWriteExt;

use crate::rig::{
    fitnesse::{Slim, list},
    *,
};

const VOID: &str = "/__VOID__/";

fn table(rows: &[&[&str]]) -> String {
    list(rows.iter().map(|row| list(*row)))
}

#[track_caller]
fn assert_exception(result: &str, words: &str) {
    assert!(
        result.starts_with("__EXCEPTION__:message:<<") && result.ends_with(">>"),
        "{result}"
    );
    assert_has(result, words);
}

async fn through_pipes(daemon: &Daemon, input: &str) -> Output {
    let mut launcher = Process::start(&mut daemon.command(&["slim", "1"]));
    launcher
        .child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .await
        .unwrap();
    launcher.end().await
}

#[tokio::test]
async fn pipes_carry_only_the_protocol() {
    let daemon = Daemon::start().await;
    let _poi = Device::named(&daemon, "Kjær 안녕 💳").await;
    let input = "000065:[000001:000045:[000003:000002:💳:000006:import:000004:Kjær:]:]\
        000131:[000002:000054:[000004:000001:a:000004:make:000001:q:000007:Benches:]:\
        000052:[000004:000001:b:000004:call:000001:q:000005:query:]:]\
        000003:bye";
    assert_eq!(
        through_pipes(&daemon, input).await.exits(0).stdout,
        "Slim -- V0.5\n\
         000048:[000001:000029:[000002:000002:💳:000002:OK:]:]\
         000246:[000002:000028:[000002:000001:a:000002:OK:]:\
         000186:[000002:000001:b:000160:[000001:000143:[000003:\
         000041:[000002:000006:poi id:000010:Kjær 안녕 💳:]:\
         000034:[000002:000005:state:000004:idle:]:\
         000035:[000002:000005:probe:000005:false:]:]:]:]:]\n"
    );
}

#[tokio::test]
async fn a_decision_table_leaves_the_judging_of_its_values_to_fitnesse() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let (mut launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    let steps = [
        (
            format!("make|t|Payments|{POI}|Shop<a href=\"?edit\">[?]</a>"),
            "OK",
        ),
        ("assign|aid|A0000000041010".to_owned(), "OK"),
        ("call|t|beginTable".to_owned(), VOID),
        ("call|t|reset".to_owned(), VOID),
        ("call|t|setAmount|75.00".to_owned(), VOID),
        ("call|t|setCard|4F07$aid".to_owned(), VOID),
        ("call|t|execute".to_owned(), VOID),
        ("call|t|cvm".to_owned(), "ONLINE PIN"),
        ("call|t|9F6B".to_owned(), "absent"),
        (
            "call|t|completionStatus".to_owned(),
            "nothing (the completion was not reported)",
        ),
        ("callAndAssign|paid|t|9F02".to_owned(), "000000007500"),
        ("call|t|reset".to_owned(), VOID),
        ("call|t|set9F02|$paid".to_owned(), VOID),
        ("call|t|execute".to_owned(), VOID),
        ("call|t|l2".to_owned(), "EMPTY CANDIDATE LIST"),
        ("call|t|statusCode".to_owned(), "0"),
        ("call|t|endTable".to_owned(), VOID),
    ];
    let (instructions, results): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    assert_eq!(slim.ask(&instructions).await, results);
    slim.send("bye").await;
    launcher.end().await.exits(0);

    let run = daemon.items("runs").await.remove(0);
    assert_eq!(text(&run["state"]), "finished");
    assert_eq!(text(&run["suite"]), "fitnesse");
    assert_eq!(text(&run["poi_id"]), POI);
    assert_eq!(
        daemon.verdicts(text(&run["id"])).await,
        ["NON CONCLUSIVE not_checked"; 2]
    );
}

#[tokio::test]
async fn a_row_that_cannot_be_paid_is_an_exception_from_execute_onwards() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--fault", "error"]).await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    slim.ask(&[format!("make|t|Payments|{POI}")]).await;
    for (input, words) in [
        ("setAmount|5,00", "`5,00` is not an amount"),
        ("setAmout|5", "did you mean `amount`"),
        ("setCard|$unset", "$unset has no value"),
        (
            "setCard|<span class=\"meta\">undefined variable: c</span>",
            "undefined variable: c",
        ),
        ("setCurrency|EUR", "device_error"),
    ] {
        let row = [
            "reset",
            input,
            "set9C|00",
            "setAmount|5",
            "execute",
            "status",
        ]
        .map(|call| format!("call|t|{call}"));
        for result in &slim.ask(&row).await[4..] {
            assert_exception(result, words);
        }
    }
    assert_eq!(daemon.items("runs").await[0]["tests"], 1);
}

/// The calls for one row of a table with an amount and a status code.
const ROW: [&str; 4] = [
    "call|t|reset",
    "call|t|setAmount|5",
    "call|t|execute",
    "call|t|statusCode",
];

/// The instructions that start a table of payments with these cells.
fn start(cells: &[&[&str]]) -> [String; 2] {
    [
        format!("make|t|Payments|{POI}"),
        format!("call|t|table|{}", table(cells)),
    ]
}

#[tokio::test]
async fn the_table_call_decides_what_an_error_code_means() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--fault", "error"]).await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;

    slim.ask(&start(&[
        &["amount", "status code?"],
        &["5", "32"],
        &["5", ""],
    ]))
    .await;
    assert_eq!(slim.ask(&ROW).await[2..], [VOID, "32"]);
    assert_exception(&slim.ask(&ROW).await[2], "device_error");

    slim.ask(&start(&[
        &["amount", "status code?"],
        &["5", "32", "ONLINE PIN"],
    ]))
    .await;
    assert_exception(&slim.ask(&ROW).await[2], "this row has 3 cells");
}

#[tokio::test]
async fn the_table_call_refuses_an_output_in_fits_spelling() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    let results = slim
        .ask(&start(&[&["amount", "9F02()"], &["5", "00"]]))
        .await;
    assert_exception(&results[1], "write `9F02?`");
    assert_exception(&slim.ask(&ROW).await[2], "write `9F02?`");
}

/// Asks for test 5 of the example on this POI, with these columns.
async fn query(poi: &str, header: &[&str]) -> String {
    let daemon = Daemon::with("timeouts.bench = '0s'").await;
    let _sim = daemon.sim(&[]).await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    let calls = [
        format!("make|q|Suite|{poi}|example|5"),
        format!("call|q|table|{}", table(&[header])),
        "call|q|query".to_owned(),
    ];
    slim.ask(&calls).await.remove(2)
}

#[tokio::test]
async fn a_query_spells_its_fields_as_the_table_did() {
    let row = table(&[
        &["Test", "an unknown card is turned away"],
        &["VERDICT", "PASS"],
    ]);
    assert_eq!(query(POI, &["Test", "VERDICT"]).await, list([row]));
}

#[tokio::test]
async fn a_query_is_an_exception_if_a_test_is_in_doubt() {
    assert_exception(
        &query("absent", &["verdict"]).await,
        "NOT RUN, bench_unavailable",
    );
}

#[tokio::test]
async fn a_query_is_an_exception_if_a_field_is_unknown() {
    assert_exception(&query(POI, &["verdct"]).await, "did you mean `verdict`");
}

#[tokio::test]
async fn a_run_whose_query_fitnesse_compared_is_no_pass_even_in_junit() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    let red = format!("call|q|table|{}", table(&[&["verdict"], &["FAIL"]]));
    slim.ask(&[
        format!("make|q|Suite|{POI}|example|0"),
        red,
        "call|q|query".to_owned(),
    ])
    .await;
    slim.send("bye").await;

    let run = daemon
        .ended(text(&daemon.items("runs").await[0]["id"]))
        .await;
    assert_eq!(run["verdict"], "NON CONCLUSIVE");
    assert_eq!(run["counts"]["pass"], 1);
    let junit = daemon
        .cli(&["report", "last", "junit"])
        .await
        .exits(0)
        .stdout;
    assert_has(
        junit.split_once("<error ").unwrap().1,
        "FitNesse compared the rows of a query",
    );
}

#[tokio::test]
async fn a_query_is_an_exception_if_fitnesse_would_pass_over_a_failure_or_a_cell() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--fault", "wrong"]).await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    let mut query = async |cells: &[&[&str]]| {
        let calls = [
            format!("make|q|Suite|{POI}|example|0"),
            format!("call|q|table|{}", table(cells)),
            "call|q|query".to_owned(),
        ];
        slim.ask(&calls).await.remove(2)
    };
    assert_eq!(
        query(&[&["verdict"], &["PASS"]]).await,
        list([table(&[&["verdict", "FAIL"]])])
    );
    assert_exception(&query(&[&["verdict"], &[" "]]).await, "is FAIL");
    assert_exception(&query(&[&["verdict"]]).await, "is FAIL");
    assert_exception(
        &query(&[&["verdict"], &["FAIL", "script"]]).await,
        "this row has 2 cells",
    );
}

#[tokio::test]
async fn a_script_never_looks_at_an_earlier_payment_or_bench() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    let mut call = async |call: &str| {
        slim.ask(&[call.replace('@', "scriptTableActor")])
            .await
            .remove(0)
    };
    assert_eq!(call(&format!("make|@|Bench|{POI}|shop")).await, "OK");
    assert_eq!(call("call|@|sendCredentials").await, "true");
    assert_eq!(
        call(&format!(
            "call|@|payWithCard|5.00|{MASTERCARD}5A085413330000000019"
        ))
        .await,
        "true"
    );
    assert_eq!(call("call|@|dataRecordPresent").await, "true");
    assert_exception(&call("call|@|5A").await, "is masked (541333******0019)");
    assert_exception(&call("call|@|completionStatus").await, "was not reported");
    assert_exception(
        &call("call|@|payWithCrad|5.00|x").await,
        "did you mean `pay with card`",
    );
    assert_exception(&call("call|@|status").await, "did you mean `pay with card`");
    assert_exception(
        &call(&format!("make|@|Bnch|{POI}")).await,
        "did you mean `Bench`",
    );
    assert_exception(&call("call|@|sendCredentials").await, "NO_INSTANCE");
    assert_exception(&call("dance|@").await, "not an instruction");
}

#[tokio::test]
async fn no_further_row_is_paid_once_fitnesse_has_closed_its_socket() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let (mut launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    let make = format!("make|t|Payments|{POI}|shop");
    let row = ["call|t|reset", "call|t|setAmount|5.00", "call|t|execute"];
    slim.instruct(&[&[make.as_str()][..], &row, &row].concat())
        .await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    drop(slim);
    assert_has(
        &launcher.end().await.exits(1).stderr,
        "it closed the connection",
    );
    daemon
        .process
        .stderr
        .line_with("the launcher went away")
        .await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 0).await;

    let run = daemon.ended("last").await;
    assert_eq!(run["state"], "cancelled");
    assert_eq!(run["tests"], 1);
}

#[tokio::test]
async fn a_length_may_have_more_than_six_digits() {
    let daemon = Daemon::start().await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    assert_eq!(
        slim.ask(&[format!("import|{}", "💳".repeat(600_000))])
            .await,
        ["OK"]
    );
    assert_eq!(slim.ask(&["import|x"; 40_000]).await, ["OK"; 40_000]);
}

#[tokio::test]
async fn a_bad_message_ends_the_session_with_its_cause() {
    let daemon = Daemon::start().await;
    for (input, words) in [
        ("hello:", "`hello` is not a length"),
        ("16777217:", "over the limit of 16 MiB"),
        ("9999999999999999999999", "over the limit"),
        ("000005:hello", "not a list of instructions"),
    ] {
        let output = through_pipes(&daemon, input).await.exits(1);
        assert_has(&output.stderr, words);
        assert_eq!(output.stdout, "Slim -- V0.5\n");
    }
    through_pipes(&daemon, "").await.exits(0);
}

#[tokio::test]
async fn without_the_daemon_every_instruction_is_an_exception_that_names_its_url() {
    let mut daemon = Daemon::start().await;
    daemon.process.signal("TERM").await;
    daemon.process.end().await;
    let (_launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
    for result in slim.ask(&["make|t|Benches", "call|t|query"]).await {
        assert_exception(
            &result,
            &format!("cannot reach the daemon at http://{}", daemon.api),
        );
    }
}
