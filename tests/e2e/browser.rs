//! The dashboard in a real browser, by keyboard alone.

use crate::rig::{browser::*, *};

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_run_is_started_watched_and_its_failure_found() {
    let daemon = Daemon::start().await;
    let browser = Browser::start().await;
    browser.open(&format!("http://{}/", daemon.api)).await;
    assert_has(&browser.sees("main", "No terminal is connected").await, &daemon.poi);

    let mut poi = Device::poi(&daemon).await;
    browser.sees("#benches", "idle").await;
    browser.tab_to("[name=select]").await;
    browser.press("0").await;
    browser.activate("#start").await;
    browser.sees("h1", "running").await;
    browser.evaluate("window.isSamePage = true").await;

    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, DECLINED).await;
    browser.sees("h1", "FAIL").await;
    assert_eq!(browser.evaluate("window.isSamePage").await, true);

    browser.activate("#troubles a").await;
    let row = browser.sees("tr.failed", "authorization.outcome_parameter_set.status").await;
    assert!(row.trim().ends_with("APPROVED\tDECLINED"), "{row}");
    browser.sees("main", "1003 start payment").await;
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_person_logs_in_and_lets_each_payment_go_with_enter() {
    let daemon =
        Daemon::with("[auth]\ntokens = [{ name = 'ops', token = 'open-sesame', role = 'full' }]").await;
    let _sim = Process::start(&mut daemon.command(&["sim"]));
    let browser = Browser::start().await;
    browser.open(&format!("http://{}/", daemon.api)).await;
    browser.tab_to("[name=secret]").await;
    browser.press(&format!("open-sesame{ENTER}")).await;
    browser.sees("#benches", "idle").await;

    browser.tab_to("[name=select]").await;
    browser.press("0-1").await;
    browser.tab_to("[name=step]").await;
    browser.press(" ").await;
    browser.activate("#start").await;
    for test in 0..2 {
        browser.sees(".panel", &format!("Test {test} waits for you")).await;
        browser.activate("#continue").await;
    }
    browser.sees("h1", "PASS").await;
}
