//! `swittest fit`, with a test in FitNesse's place.

use tokio::io::AsyncWriteExt;

use crate::rig::{
    fitnesse::{Fit, html},
    *,
};

fn page(wiki: &str) -> String {
    html(&wiki.replace("POI", POI).replace("CARD", MASTERCARD))
}

const ONE_PAYMENT: &str = "|Payments|POI|shop|\n|amount|card|status?|\n|5.00|CARD|APPROVED|";

#[tokio::test]
async fn a_page_comes_back_byte_for_byte_but_for_its_marks() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    let around = |cells: &str| {
        format!(
            "<h1>Kjær 안녕 💳</h1>\r\n<table><tr><td>comment</td></tr></table><TABLE border=1>\
             <tr><td colspan=\"2\">payments</td><td>{POI}</td>\
             <td>Shop<a href=\"?edit\">[?]</a></td></tr>\
             <tr><td>Amount</td><td>card</td><td>#</td>\
             <td>status&nbsp;?</td><td>cvm()</td><td>9f02?</td></tr>\
             <tr><td> 5.00&nbsp;</td><td><b>{MASTERCARD}</b></td>\
             <td><table><tr><td>💳</td></tr></table></td>{cells}</tr></TABLE>&amp; æ"
        )
    };
    let (answer, counts) = fit
        .page(&around(
            "<td>approved</td><td id=c>ONLINE PIN</td><td></td>",
        ))
        .await;
    assert_eq!(
        answer,
        around(
            "<td class=\"pass\">approved</td>\
             <td class=\"fail\" id=c>ONLINE PIN <span class=\"fit_label\">expected</span>\
             <hr>NO CVM <span class=\"fit_label\">actual</span></td>\
             <td> <span class=\"fit_grey\">000000000500</span></td>"
        )
    );
    assert_eq!(counts, [1, 1, 0, 0]);

    let run = fit.run_id().await;
    assert_eq!(daemon.get(&format!("runs/{run}")).await["state"], "running");
    assert_eq!(
        daemon.items(&format!("runs/{run}/tests")).await[0]["payments"][0]["checks"],
        json!([
            {
                "field": "authorization.outcome_parameter_set.status",
                "expected": "APPROVED",
                "actual": "APPROVED",
                "ok": true,
            },
            {
                "field": "authorization.outcome_parameter_set.cvm",
                "expected": "ONLINE PIN",
                "actual": "NO CVM",
                "ok": false,
            },
        ])
    );
    assert_eq!(fit.end().await, Some(1));
    assert_eq!(daemon.get(&format!("runs/{run}")).await["verdict"], "FAIL");
    assert_eq!(daemon.get(&format!("benches/{POI}")).await["state"], "idle");
}

#[tokio::test]
async fn pages_that_are_sent_ahead_come_back_table_by_table() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    fit.send(&page(&format!("{ONE_PAYMENT}\n\n{ONE_PAYMENT}")))
        .await;
    fit.send("No table here.").await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;
    assert_eq!(fit.chunk().await.matches("class=\"pass\"").count(), 1);
    poi.pay(&switcloud, APPROVED).await;

    assert_eq!(fit.answer().await.1, [2, 0, 0, 0]);
    assert_eq!(fit.answer().await, ("No table here.".to_owned(), [0; 4]));
    let run = fit.run_id().await;
    assert_eq!(fit.end().await, Some(0));
    assert_eq!(daemon.ended(&run).await["verdict"], "PASS");
}

#[tokio::test]
async fn each_mistake_costs_one_exception_that_says_what_to_do() {
    let daemon = Daemon::with("timeouts.bench = '0s'").await;
    let _sim = daemon.sim(&[]).await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    let mistakes = "
|Paymnts|POI|

|Payments|

|Payments|POI|shp|
|amount|
|1|

|Payments|POI|shop|
|amout|status?|
|5.00|APPROVED|

|Payments|POI|shop|
|amount|card|cmv?|status?|
|5.00|CARD|NO CVM|APPROVED|

|Payments|POI|shop|
|amount|card|status?|cvm?|
|5,00|CARD|APPROVED|NO CVM|
|5.001|CARD|APPROVED|NO CVM|
||CARD|APPROVED|NO CVM|
|5.00|CARD|APPROVED|
|5.00|<span class=\"meta\">undefined variable: c</span>|END APPLICATION|N/A|
|5.00|CARD|APROVED|NO CVM|

|Payments|absent|
|amount|status?|cvm?|
|5.00|APPROVED|NO CVM|

|Payments|POI|
|payment id|status code?|status?|
|00000000-0000-4000-8000-000000000000|0x20|APPROVED|

|Query:Suite|POI|exmple|

|Query:Suite|POI|example|
|test|

|Query:Benches|
|poi id|stat|

|script|Bench|POI|shop|
|check|status|APPROVED|
|pay|5.00|with card|CARD|
|check|staus|APPROVED|
|pya|5.00|
|check|status|APPROVED|";
    let (answer, counts) = fit.page(&(page(mistakes) + "<table><tr><td>Benches")).await;
    insta::assert_snapshot!(answer.replace(POI, "POI").replace(MASTERCARD, "CARD"));
    assert_eq!(counts, [4, 0, 0, 20]);
    let run = fit.run_id().await;
    assert_eq!(fit.end().await, Some(20));
    assert!(!daemon.verdicts(&run).await.contains(&"PASS".to_owned()));
}

#[tokio::test]
async fn a_query_marks_each_row_that_is_wrong_missing_or_surplus() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    daemon
        .folder
        .edit("suites/configs/shop.yaml", "000000005000", "000000009000");
    let mut fit = Fit::start(daemon.command(&[])).await;
    let query = "
|Query:Suite|POI|example|0-2|
|Test|Verdict|reason|
|above the CVM limit asks for a PIN|PASS||
|a small amount is approved with no CVM|pass||
|gone|PASS||";
    let (answer, counts) = fit.page(&page(query)).await;
    insta::assert_snapshot!(answer);
    assert_eq!(counts, [3, 3, 0, 0]);
}

#[tokio::test]
async fn a_slip_that_would_leave_something_unchecked_is_an_exception() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--fault", "wrong"]).await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    for (slip, words) in [
        (
            page("|Payments|POI|shop|\n|amount|9f27|\n|5.00|80|"),
            "write `9F27?`",
        ),
        (
            page("|Query:Suite|POI|example|0|\n|test|verdict|\n|||"),
            "is FAIL",
        ),
        (
            "<br/>!|Payments|x|<br/>|amount|status?|<br/>|5.00|DECLINED".to_owned(),
            "did not become a table",
        ),
    ] {
        let (answer, counts) = fit.page(&slip).await;
        assert_has(&answer, words);
        assert_eq!(counts, [0, 0, 0, 1]);
    }
    assert_eq!(fit.page("<pre>!|Payments|x|</pre>").await.1, [0; 4]);
}

#[tokio::test]
async fn a_page_that_is_not_green_is_no_pass_even_if_every_payment_is() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for (table, objection) in [
        ("|Nonsense|", "unknown table"),
        (
            "|Query:Benches|\n|poi id|probe|\n|POI|true|",
            "expected true, got false",
        ),
    ] {
        let mut fit = Fit::start(daemon.command(&[])).await;
        fit.page(&page(&format!("{ONE_PAYMENT}\n\n{table}"))).await;
        let run = fit.run_id().await;
        assert_eq!(fit.end().await, Some(1));
        assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
        assert_eq!(daemon.ended(&run).await["verdict"], "NON CONCLUSIVE");
        assert_has(&daemon.cli(&["show", &run]).await.stdout, objection);
    }
}

#[tokio::test]
async fn a_scripts_checks_are_stored_with_their_payment() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    let script = "
|script|
|start|Bench|POI|
|ensure|send credentials|
|start payment|P-1|with card|any card|
|check|status code|7|

|script|
|pay;|5.00|
|check not|status|APPROVED|
|check not|completion.status|DECLINED|
|reject|ui request on restart present|";
    fit.send(&page(script)).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    assert_eq!(
        request["payload"],
        json!({"payment_id": "P-1", "vcard_data": "any card"})
    );
    poi.reply(&request, 7).await;
    poi.identify(POI).await;
    let request = poi.expect(1003).await;
    switcloud
        .write(
            &request,
            json!({"authorization": DECLINED, "state": "COMPLETED"}),
        )
        .await;
    poi.reply(&request, 0).await;

    assert_eq!(fit.answer().await.1, [6, 1, 0, 0]);
    let run = fit.run_id().await;
    fit.end().await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS", "FAIL expectation"]);
    assert_has(
        text(&daemon.tests(&run).await[1]["reason"]["message"]),
        "expected not DECLINED, got nothing",
    );
}

#[tokio::test]
async fn what_a_device_says_stays_text() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let _odd = Device::named(&daemon, "<img src=x>").await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    fit.send(&page(&format!(
        "{ONE_PAYMENT}\n\n|Benches|\n|poi id|\n|POI|"
    )))
    .await;
    poi.log_in().await;
    poi.expect(1003).await;
    poi.alert(1, "</td><script>x</script>").await;

    let (answer, counts) = fit.answer().await;
    assert_has(&answer, "&lt;/td&gt;&lt;script&gt;x");
    assert_has(&answer, "&lt;img src=x&gt;");
    assert_eq!(counts, [1, 1, 0, 1]);
}

#[tokio::test]
async fn a_page_of_256_wrong_cells_does_not_exit_with_success() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    let table = format!(
        "|Payments|POI|shop|\n|amount|card|{}\n|5|CARD|{}",
        "status?|".repeat(256),
        "DECLINED|".repeat(256)
    );
    assert_eq!(fit.page(&page(&table)).await.1, [0, 256, 0, 0]);
    assert_eq!(fit.end().await, Some(255));
}

#[tokio::test]
async fn killing_the_launcher_in_mid_page_cancels_the_run() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    for signal in ["TERM", "KILL"] {
        let mut fit = Fit::start(daemon.command(&[])).await;
        fit.send(&page(&format!("{ONE_PAYMENT}\n|6.00|CARD|APPROVED|")))
            .await;
        let run = fit.run_id().await;
        let switcloud = poi.log_in().await;
        let request = poi.expect(1003).await;
        fit.launcher.signal(signal).await;
        daemon
            .process
            .stderr
            .line_with(&format!("{run}}}: the launcher went away"))
            .await;
        switcloud
            .write(&request, json!({"authorization": APPROVED}))
            .await;
        poi.reply(&request, 0).await;

        assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
        let ended = daemon.ended(&run).await;
        assert_eq!(text(&ended["state"]), "cancelled");
        assert_eq!(text(&ended["verdict"]), "NON CONCLUSIVE");
        assert_eq!(daemon.get(&format!("benches/{POI}")).await["state"], "idle");
    }
}

#[tokio::test]
async fn no_further_row_is_paid_once_fitnesse_has_closed_its_socket() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    for sent_ahead in [vec![], vec![page(ONE_PAYMENT), String::new()]] {
        let mut fit = Fit::start(daemon.command(&[])).await;
        fit.send(&page(&format!("{ONE_PAYMENT}\n|6.00|CARD|APPROVED|")))
            .await;
        for html in &sent_ahead {
            fit.send(html).await;
        }
        let run = fit.run_id().await;
        let switcloud = poi.log_in().await;
        let request = poi.expect(1003).await;
        drop(fit.stream);
        assert_has(
            &fit.launcher.end().await.exits(255).stderr,
            "it closed the connection",
        );
        daemon
            .process
            .stderr
            .line_with(&format!("{run}}}: the launcher went away"))
            .await;
        switcloud
            .write(&request, json!({"authorization": APPROVED}))
            .await;
        poi.reply(&request, 0).await;

        assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
        assert_eq!(daemon.ended(&run).await["state"], "cancelled");
    }
}

#[tokio::test]
async fn a_session_that_is_cancelled_or_falls_silent_loses_its_bench() {
    for (settings, words) in [
        ("", "the run was cancelled"),
        ("timeouts.session = '3s'", "timeouts.session"),
    ] {
        let daemon = Daemon::with(settings).await;
        let _sim = daemon.sim(&[]).await;
        let mut fit = Fit::start(daemon.command(&[])).await;
        fit.page(&page(ONE_PAYMENT)).await;
        let run = fit.run_id().await;
        if settings.is_empty() {
            daemon.cancel(&run).await;
        }
        assert_eq!(daemon.ended(&run).await["state"], "cancelled");
        daemon.cli(&["run", "example", "0"]).await.exits(0);
        let (answer, counts) = fit.page(&page(ONE_PAYMENT)).await;
        assert_has(&answer, words);
        assert_eq!(counts, [0, 0, 0, 1]);
    }
}

#[tokio::test]
async fn a_page_waits_only_once_for_a_bench_that_another_run_holds() {
    let daemon = Daemon::with("timeouts.bench = '200ms'").await;
    let mut poi = Device::poi(&daemon).await;
    let holder = daemon.submit(json!({"payments": [{}]})).await;
    poi.log_in().await;
    let request = poi.expect(1003).await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    let (answer, counts) = fit
        .page(&page(&format!("{ONE_PAYMENT}\n\n{ONE_PAYMENT}")))
        .await;
    assert_has(&answer, &format!("is held by run {holder}"));
    assert_eq!(counts, [0, 0, 0, 2]);

    poi.reply(&request, 0).await;
    daemon.ended(&holder).await;
    fit.send(&page(ONE_PAYMENT)).await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;
    assert_eq!(fit.answer().await.1, [1, 0, 0, 0]);
    let run = fit.run_id().await;
    fit.end().await;
    let events = daemon.text(&format!("/api/v1/runs/{run}/events")).await;
    assert_eq!(events.matches("event: run_waiting").count(), 1);
}

#[tokio::test]
async fn without_the_daemon_every_page_is_an_exception_that_names_its_url() {
    let mut daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let mut fit = Fit::start(daemon.command(&[])).await;
    fit.send(&page(&format!("{ONE_PAYMENT}\n\n{ONE_PAYMENT}")))
        .await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;
    fit.chunk().await;
    poi.expect(1003).await;
    daemon.process.signal("KILL").await;
    daemon.process.end().await;

    let mut never_connected = Fit::start(daemon.command(&[])).await;
    let answers = [
        (fit.answer().await, 1),
        (fit.page("next").await, 0),
        (never_connected.page("only").await, 0),
    ];
    for ((answer, counts), right) in answers {
        assert_has(&answer, &format!("http://{}", daemon.api));
        assert_eq!(counts, [right, 0, 0, 1]);
    }
    let run = fit.run_id().await;
    assert_eq!(fit.end().await, Some(2));
    assert_eq!(never_connected.end().await, Some(1));

    let daemon = Daemon::in_folder(daemon.folder).await;
    assert_eq!(
        daemon.verdicts(&run).await,
        ["PASS", "NON CONCLUSIVE interrupted"]
    );
}

#[tokio::test]
async fn a_launcher_needs_a_token_that_may_write() {
    let tokens = "auth.tokens = [{ name = 'wiki', token = 'w', role = 'full' }, { name = 'wall', \
         token = 'r', role = 'read' }]";
    let daemon = Daemon::with(tokens).await;
    for (token, words) in [
        ("", "SWITTEST_TOKEN"),
        ("r", "may only read"),
        ("w", "<p>text</p>"),
    ] {
        let mut command = daemon.command(&[]);
        command.env("SWITTEST_TOKEN", token);
        let (answer, counts) = Fit::start(command).await.page("<p>text</p>").await;
        assert_has(&answer, words);
        assert_eq!(counts[3], usize::from(token != "w"));
    }
}

#[tokio::test]
async fn a_refusal_or_a_bad_length_ends_the_session_with_a_message() {
    let daemon = Daemon::start().await;
    for (bytes, words) in [
        ("0000000014no such ticket", "no such ticket"),
        ("000000000000000000-1", "`00000000-1` is not a length"),
        ("00000000000016777217", "over the limit of 16 MiB"),
        ("00000000000000000009short", "it closed the connection"),
    ] {
        let mut fit = Fit::launched(daemon.command(&[])).await;
        fit.stream.write_all(bytes.as_bytes()).await.unwrap();
        fit.stream.shutdown().await.unwrap();
        assert_has(&fit.launcher.end().await.exits(255).stderr, words);
    }
}
