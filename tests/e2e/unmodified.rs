//! `swittest poi`: a command or a person makes the payments of a terminal that has no adapter.

use std::collections::BTreeMap;

use tokio::io::AsyncWriteExt;

use crate::rig::{
    kernel::emv_poi,
    outside::{OutsideBench, till_with_script},
    *,
};

const APPROVAL: &str = "payments: [{amount: 15, expectations: {outcome_status: APPROVED}}]";
const SAYS_APPROVED: &str = r#"echo '{"outcome_status": "APPROVED"}'"#;

#[tokio::test]
async fn the_command_gets_the_payment_as_data() {
    let bench = OutsideBench::start(&[]).await;
    bench.script(&format!(
        "cat > input; env > variables; echo noise; {SAYS_APPROVED}; echo"
    ));
    let test = "name: $(touch x)\npoi_config: {emv_config: emv-contact}\npayments:
  - {amount: 15, currency: ALL, trd: {9C: '09'}, prompt: '`touch x`', cardholder: {pin: '0042'},
     expectations: {outcome_status: APPROVED}}";
    assert_eq!(bench.verdict(test).await, "PASS");
    let read = |name| std::fs::read_to_string(bench.daemon.folder.path(name)).unwrap();
    let input: Value = serde_json::from_str(&read("input")).unwrap();
    assert_eq!(input["cardholder"], json!({"pin": ["0042"]}));
    assert_eq!(input["poi_config"]["emv_config"]["name"], "emv-contact");
    let id = format!("PAYMENT_ID={}", text(&input["payment"]["id"]));
    for variable in [&id[..], "AMOUNT=1500", "CURRENCY=008", "TYPE=09"] {
        assert_has(&read("variables"), &format!("SWITTEST_{variable}\n"));
    }
    assert!(!bench.daemon.folder.path("x").exists());
}

#[tokio::test]
async fn what_the_command_does_not_report_is_not_held_against_the_terminal() {
    let bench = OutsideBench::start(&[]).await;
    bench.script("echo done");
    assert_has(&bench.verdict(APPROVAL).await, "NON CONCLUSIVE not_checked");
    bench.script(r#"echo '{"outcome_status": "DECLINED"}'"#);
    assert_has(&bench.verdict(APPROVAL).await, "FAIL expectation");
    let of_report =
        "payments: [{amount: 1, expectations: {authorization: {data_record: {tags_present: 95}}}}]";
    assert_has(
        &bench.verdict(of_report).await,
        "NON CONCLUSIVE not_checked",
    );
    bench.script(r#"echo '{"authorization": "9C0100"}'"#);
    assert_has(&bench.verdict(of_report).await, "FAIL expectation");
}

#[tokio::test]
async fn a_command_that_goes_wrong_is_a_device_error_and_frees_the_bench() {
    let bench = OutsideBench::start(&[]).await;
    for (script, message) in [
        ("echo no paper >&2; exit 3", "exit status: 3: no paper"),
        ("yes", "printed more than 4 MiB"),
        ("yes >&2", "printed more than 4 MiB"),
        (r#"echo '{"outcome_status": '"#, "is not a result in JSON"),
        (
            r#"printf '{\n"outcome_status": "APPROVED"\n}'"#,
            "on one line",
        ),
        (
            r#"echo '{"outcome": "APPROVED"}'"#,
            "unknown field `outcome`",
        ),
    ] {
        bench.script(script);
        let verdict = bench.verdict(APPROVAL).await;
        assert_has(&verdict, "NON CONCLUSIVE device_error");
        assert_has(&verdict, message);
    }
    bench.script(SAYS_APPROVED);
    assert_eq!(bench.verdict(APPROVAL).await, "PASS");
}

#[tokio::test]
async fn a_command_that_cannot_be_started_says_so() {
    let bench = OutsideBench::start(&["--", "./absent"]).await;
    assert_has(&bench.verdict(APPROVAL).await, "cannot start ./absent");
}

#[tokio::test]
async fn a_command_that_hangs_is_ended_with_its_children() {
    let bench = OutsideBench::start(&[]).await;
    bench.script("sleep 600 & echo $! > child; wait");
    assert_has(
        &bench.verdict(&format!("timeout: 2s\n{APPROVAL}")).await,
        "NON CONCLUSIVE",
    );
    let child = std::fs::read_to_string(bench.daemon.folder.path("child")).unwrap();
    let is_gone = async || {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", child.trim()));
        !status.is_ok_and(|status| !status.contains(") Z "))
    };
    until_true("the child's end", is_gone).await;
    bench.script(&format!("sleep 600 & {SAYS_APPROVED}"));
    assert_eq!(bench.verdict(APPROVAL).await, "PASS");
}

#[tokio::test]
async fn a_person_is_told_what_to_do_and_the_evidence_says_who_answered() {
    let mut bench = OutsideBench::start(&["--ask"]).await;
    let mut keyboard = bench.poi.child.stdin.take().unwrap();
    let payment = json!({
        "amount": "80.00", "cardholder": {"pin": ["0000", "4321"]},
        "expectations": {"outcome_status": "APPROVED"},
    });
    let run = bench
        .daemon
        .submit(json!({"tests": [{"payments": [payment]}]}))
        .await;
    bench.poi.stdout.line_with("(purchase) of 80.00 EUR").await;
    bench
        .poi
        .stdout
        .line_with("enter 0000, then enter 4321")
        .await;
    keyboard.write_all(b"what\n A \r\n").await.unwrap();
    assert_eq!(bench.daemon.verdicts(&run).await, ["PASS"]);
    assert_has(
        &bench.daemon.cli(&["show", "last", "0"]).await.stdout,
        "as a person answered",
    );
}

#[tokio::test]
async fn a_fixed_terminal_is_not_sent_a_test_that_needs_another() {
    let bench = OutsideBench::start(&["--fixed-config", "EMV-Contact", "--no-cardholder"]).await;
    bench.script(&format!("echo >> payments; {SAYS_APPROVED}"));
    for (test, verdict) in [
        (
            "poi_config: {emv_config: shop}\npayments: [{amount: 1}]",
            "not_applicable the test needs the emv_config `shop`",
        ),
        (
            "poi_config: {emv_config: emv-contact, override: {all: {9F1B: '00000000'}}}\npayments: [{amount: 1}]",
            "not_applicable the test needs an override",
        ),
        (
            "payments: [{amount: 1}, {amount: 1, trd: {9A: 200101}}]",
            "not_applicable the test needs another date",
        ),
        (
            "payments: [{amount: 1, cardholder: {cancel: true}}]",
            "unsupported",
        ),
        (
            "card: contact-sda\npayments: [{amount: 1, issuer: {decision: approve}}]",
            "unsupported",
        ),
    ] {
        assert_has(&bench.verdict(test).await, &format!("NOT RUN {verdict}"));
    }
    assert!(!bench.daemon.folder.path("payments").exists());
    assert_eq!(
        bench
            .verdict(&format!(
                "poi_config: {{emv_config: emv-contact}}\n{APPROVAL}"
            ))
            .await,
        "PASS"
    );
}

#[tokio::test]
async fn the_till_is_judged_by_its_card_and_its_host() {
    let bench = OutsideBench::start(&[
        "--fixed-config",
        "emv-contact",
        "--host",
        "127.0.0.1:0",
        "--host-wait",
        "0s",
    ])
    .await;
    bench.use_till();
    let test = |card: &str, issuer: &str, expected: &str| {
        format!(
            "poi_config: {{emv_config: emv-contact}}\ncard: {card}\npayments:
  - {{amount: 150, issuer: {issuer}, expectations: {{emv: true, card: {{agrees: true}}, issuer: {expected}}}}}"
        )
    };
    let refusing = "{extends: contact-dda, decision: [ARQC, AAC]}";
    for (card, issuer, expected, verdict) in [
        (
            "contact-dda",
            "{decision: approve}",
            "{arqc: valid, reversal: false}",
            "PASS",
        ),
        (
            "contact-dda",
            "{decision: unreachable}",
            "{arqc: valid}",
            "PASS",
        ),
        (refusing, "{decision: approve}", "{reversal: true}", "PASS"),
        (
            refusing,
            "{decision: approve}",
            "{reversal: false}",
            "FAIL expectation issuer.reversal",
        ),
        (
            "contact-dda",
            "{decision: approve}",
            "{reversal: true}",
            "FAIL expectation issuer.reversal",
        ),
        // No command and no request shows the TVR after this script has failed.
        (
            "contact-dda",
            "{decision: approve, scripts: [{command: 841E000004AABBCCDD}]}",
            "{arqc: valid}",
            "NON CONCLUSIVE not_checked",
        ),
    ] {
        let found = bench.verdict(&test(card, issuer, expected)).await;
        assert!(
            found.starts_with(verdict),
            "{card} {issuer} {expected}: {found}"
        );
    }
}

/// vpcd listens on every interface and pcscd needs `/run/pcscd`, so everything runs in namespaces
/// of its own. To the probe, vpcd is a relay that listens.
#[tokio::test]
#[ignore = "needs pcscd, vsmartcard-vpcd, pyscard, `ip` and user namespaces"]
async fn through_pcscd_the_till_gets_the_adapters_verdicts_or_none() {
    let folder = Folder::new();
    folder
        .run(&["init", "--suite", "emv-contact"])
        .await
        .exits(0);
    folder.write("bridge.py", include_str!("pcsc_bridge.py"));
    let script = r#"set -e; ip link set lo up; mount -t tmpfs tmpfs /run; mkdir /run/pcscd
        export SWITTEST__DEVICES__QUARANTINE_AFTER=0 SWITTEST__LOG__LEVEL=warn
        /usr/sbin/pcscd --foreground &
        "$0" serve &
        "$0" card ca > keys.json
        "$0" probe --poi-id adapter --listen 127.0.0.1:7201 --max-pause 1m &
        "$1" --poi-id adapter --card 127.0.0.1:7201 &
        "$0" probe --poi-id till --relay-at 127.0.0.1:35963 --max-pause 1m &
        /usr/bin/python3 bridge.py --card-stays "$0" poi --poi-id till --fixed-config emv-contact --no-cardholder \
            --host 127.0.0.1:7300 --host-wait 0s -- sh "$2" "$3" --keys keys.json --host http://127.0.0.1:7300 &
        until "$0" benches; do sleep 0.05; done
        "$0" run emv-contact --poi till --probe --json > till.json & till=$!
        "$0" run emv-contact --poi adapter --probe --json > adapter.json || wait $till || true"#;
    let mut command = tokio::process::Command::new("unshare");
    command.args([
        "-Urnmp",
        "--kill-child",
        "sh",
        "-c",
        script,
        env!("CARGO_BIN_EXE_swittest"),
    ]);
    command
        .arg(emv_poi())
        .args(till_with_script())
        .current_dir(folder.path(""));
    let ended = tokio::time::timeout(
        std::time::Duration::from_mins(15),
        command.kill_on_drop(true).status(),
    );
    assert!(ended.await.unwrap().unwrap().success());

    let results = |name| {
        let run: Value =
            serde_json::from_slice(&std::fs::read(folder.path(name)).unwrap()).unwrap();
        run["results"].as_array().unwrap().clone()
    };
    let mut counts = BTreeMap::<_, usize>::new();
    for (till, adapter) in results("till.json").iter().zip(results("adapter.json")) {
        let verdict = text(&till["verdict"]);
        *counts.entry(verdict.to_owned()).or_default() += 1;
        if matches!(verdict, "PASS" | "FAIL") {
            assert_eq!(
                verdict, adapter["verdict"],
                "{}: {}",
                till["id"], till["reason"]
            );
        }
    }
    let [fail, inconclusive, not_run, pass] = Vec::from_iter(counts.values())[..] else {
        panic!("{counts:?}")
    };
    assert_has(
        include_str!("../../docs/guides/unmodified.md"),
        &format!("| {pass} | {fail} | {inconclusive} | {not_run} |"),
    );
}
