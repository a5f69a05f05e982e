//! `swittest explore`, on the example terminals and on terminals that do not stay as they are.

use std::{collections::BTreeMap, fs};

use crate::rig::{
    kernel::{ContactlessBench, KernelBench},
    outside::OutsideBench,
    *,
};

fn explore<'a>(card: &'a str, config: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    let start = ["explore", "--card", card, "--emv-config", config];
    [&start[..], &["--seed", "7"], more].concat()
}

/// Returns each test in the folder by its file's name, without its comments.
fn written(daemon: &Daemon, folder: &str) -> BTreeMap<String, String> {
    let files = fs::read_dir(daemon.folder.path(folder).join("tests")).unwrap();
    let read = |file: fs::DirEntry| {
        let text = fs::read_to_string(file.path()).unwrap();
        let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#')));
        (file.file_name().into_string().unwrap(), lines.join("\n"))
    };
    files.flatten().map(read).collect()
}

#[tokio::test]
async fn each_finding_is_a_small_test_that_fails_again() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    let arguments = explore("contact-cda", "contact", &["--payments", "60"]);
    let output = daemon.cli(&arguments).await.exits(1).stdout;
    assert_has(&output, "Checks that were made in both directions");
    assert_has(&output, "Checks that always expected the same");
    let tests = written(daemon, "found");
    assert_has(&output, &format!("{} findings.", tests.len()));
    for test in tests.values() {
        assert_has(test, "Book ");
        assert!(test.matches("; ").count() < 3, "{test}");
    }

    let run = daemon.get("runs/last").await;
    assert_eq!(run["labels"], json!({"explore": "7"}));
    let history = daemon.cli(&["history", "the unchanged card"]).await;
    assert!(!history.stdout.contains("PASS"), "{history:?}");
    assert!(!daemon.text("/").await.contains("Latest runs"));
    let again = daemon.cli(&["run", "found", "--json"]).await.exits(1);
    assert_has(&daemon.text("/").await, "Latest runs");
    assert_eq!(again.json()["counts"]["fail"], tests.len());
    assert_eq!(again.json()["new"], tests.len());

    daemon.cli(&arguments).await.exits(1);
    assert_eq!(written(daemon, "found"), tests);
}

#[tokio::test]
async fn what_is_skipped_or_waived_is_no_finding() {
    let bench = KernelBench::start("", &["--fault", "wrong-country"]).await;
    let once = async |more: &[&str]| {
        let more = [&["--payments", "1"], more].concat();
        let arguments = explore("contact-sda", "contact", &more);
        bench.daemon.cli(&arguments).await
    };
    let output = once(&[]).await.exits(1).stdout;
    assert_has(&output, "emv.dol.9F1A (Book 3 5.4): the unchanged card");
    once(&["--skip", "dol"]).await.exits(0);
    for (actual, expires, code) in [("0840", 2099, 0), ("0841", 2099, 1), ("0840", 2020, 1)] {
        let waiver = format!(
            "- {{test: DOL-1, fields: [emv.dol.9F1A], actual: '{actual}', reason: known, expires: {expires}-01-01}}"
        );
        bench.daemon.folder.write("waivers.yaml", waiver);
        once(&["--waivers", "waivers.yaml"]).await.exits(code);
    }
}

#[tokio::test]
async fn a_correct_terminal_is_blamed_for_nothing() {
    let ContactlessBench { daemon, .. } = &ContactlessBench::start(&[]).await;
    for card in ["contactless-k2", "contactless-k3"] {
        let arguments = explore(card, "emv-contactless", &["--payments", "120"]);
        let output = daemon.cli(&arguments).await.exits(0).stdout;
        assert_has(&output, "120 payments, 0 of them for shrinking");
    }
}

#[tokio::test]
async fn a_search_that_could_show_nothing_does_not_pass() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    let other_aid = "{extends: contact-sda, tags: {4F: A0000000999999}}";
    daemon.folder.write("other.yaml", other_aid);
    for (card, config, more, code, message) in [
        ("contact-cda", "contakt", &[][..], 2, "contact"),
        ("contact-cdb", "contact", &[], 2, "contact-cda"),
        ("contact-cda", "contact", &["--no-probe"], 3, "unsupported"),
        ("other.yaml", "contact", &[], 3, "starts no transaction"),
        (
            "contact-cda",
            "contact",
            &["--into", "other.yaml"],
            2,
            "cannot write",
        ),
    ] {
        let output = daemon.cli(&explore(card, config, more)).await;
        assert_has(&output.exits(code).stderr, message);
    }
}

/// The till's own deviations are skipped, and `before` runs before each payment with its number in
/// `$n`.
async fn till_that(before: &str) -> (OutsideBench, Process) {
    let bench = OutsideBench::start(&["--no-cardholder"]).await;
    bench.use_till();
    let pay = fs::read_to_string(bench.daemon.folder.path("pay.sh")).unwrap();
    bench.script(&format!(
        "echo >> count; n=$(wc -l < count)\n{before}\n{pay}"
    ));
    let skipped = "selection,commands,dol,tvr,tsi,cvm,outcome";
    let more = ["--payments", "8", "--skip", skipped];
    let mut command = bench
        .daemon
        .command(&explore("contact-sda", "emv-contact", &more));
    let search = Process::start(&mut command);
    (bench, search)
}

#[tokio::test]
async fn a_crash_that_does_not_happen_again_is_reported_as_that() {
    let (_bench, mut search) = till_that("[ $n != 3 ] || exit 9").await;
    let output = search.end().await.exits(3).stdout;
    assert_has(&output, "NON CONCLUSIVE device_error: ");
    assert_has(&output, "[the terminal answered otherwise the second time]");
    assert_has(&output, "1 finding.");
}

#[tokio::test]
async fn ctrl_c_writes_what_is_not_yet_confirmed() {
    let before = "[ $n != 3 ] || exit 9
        [ $n != 5 ] || { mkfifo result; echo > started; cat result; }";
    let (bench, mut search) = till_that(before).await;
    bench.payment_has_started().await;
    search.signal("INT").await;
    search.stderr.line_with("cancelled").await;
    bench.let_end("").await;
    assert_has(&search.end().await.exits(3).stdout, "[not confirmed");
    assert_eq!(written(&bench.daemon, "found").len(), 1);
}

#[tokio::test]
async fn a_terminal_that_stops_reading_cards_does_not_pass() {
    let (_bench, mut search) = till_that("[ $n = 1 ] || exit 0").await;
    let output = search.end().await.exits(3);
    assert_has(&output.stderr, "most of the payments could not be judged");
}
