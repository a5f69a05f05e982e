//! From a log of exchanges to a card, a test and a verdict.

use std::path::Path;

use crate::rig::{kernel::KernelBench, *};

const PAN: &str = "5100987654321098";

/// The card expired in 2020, and the terminal's TVR does not say so.
fn shop_log() -> String {
    let record = tlv("5A", PAN)
        + &tlv("5F24", "200131")
        + &tlv("5F20", &hex::encode("HOLDER/ANY"))
        + &tlv("8C", "9F020695055F2A029A039C019F3704")
        + &tlv("8D", "8A029505")
        + &tlv("9F0D", "0000000000")
        + &tlv("9F0F", "0000000000")
        + &tlv("8E", "00000000000000001F00");
    let lines = [
        "ICC OUT 00A4040007A000000004101000",
        "ICC IN 6F11 8407A0000000041010 A506 5004 53484F50 9000",
        "ICC OUT 80A8000002830000",
        "ICC IN 8006 1800 18020200 9000",
        "ICC OUT 00B2021C00",
        &format!("ICC IN {} 9000", tlv("70", &record)),
        "ICC OUT 80AE400015 000000001250 8000000000 0978 270104 00 1A2B3C4D 00",
        "ICC IN 800B 40 0021 5E71C0D94A2B8F13 9000",
    ];
    lines
        .map(|line| format!("10:15:01.100 DEBUG {line}\r\n"))
        .concat()
}

const MARKS: [&str; 4] = ["--command-mark", "icc out", "--response-mark", "ICC IN"];
const SETTING: &str = "[payments]\nlog_marks = { command = 'ICC OUT', response = 'ICC IN' }\n";

async fn checked(log: &str) -> Output {
    let folder = Folder::new();
    folder.write("shop.log", log);
    folder
        .run(&[&["apdus", "--check", "shop.log"][..], &MARKS].concat())
        .await
}

#[tokio::test]
async fn a_log_is_checked_by_the_books() {
    let output = checked(&shop_log()).await.exits(1).stdout;
    assert_has(&output, "FAILED  emv.tvr.expired_application");
    assert!(!output.contains(PAN));
    checked(&shop_log().replace("8000000000", "8040000000"))
        .await
        .exits(0);
}

#[tokio::test]
async fn what_a_reader_did_before_the_payment_is_not_held_against_it() {
    let right = shop_log().replace("8000000000", "8040000000");
    let uid = "ICC OUT FFCA000000\nICC IN 085A3C919000\n";
    checked(&format!("{uid}{right}")).await.exits(0);
    let master_file = "ICC OUT 00A40000023F00\nICC IN 6A82\n";
    checked(&format!("{master_file}{right}")).await.exits(0);
    checked(master_file).await.exits(3);
    let [ppse, pse] = ["2PAY.SYS.DDF01", "1PAY.SYS.DDF01"].map(hex::encode);
    let tap = format!(
        "ICC OUT 00A404000E{ppse}00\nICC IN 6F12840E{ppse}A5009000\n\
         ICC OUT 00A404000E{pse}00\nICC IN 6A82\n"
    );
    let output = checked(&format!("{tap}{right}")).await.exits(3);
    assert_has(&output.stdout, "Commands 2 to 6, as a contact payment");
}

#[tokio::test]
async fn a_log_that_starts_at_generate_ac_hides_its_data() {
    let folder = Folder::new();
    folder.write("cut.log", format!(">> 80AE800008{PAN}00\n<< 6985"));
    let output = folder.run(&["apdus", "cut.log"]).await.exits(0);
    assert!(!output.stdout.replace(' ', "").contains(PAN));
}

#[tokio::test]
async fn a_log_that_ends_early_blames_nobody() {
    let log = shop_log();
    let until_record = Vec::from_iter(log.lines().take(6)).join("\n");
    assert_has(
        &checked(&until_record).await.exits(3).stdout,
        "a log does not show why",
    );
}

#[tokio::test]
async fn each_payment_of_a_log_is_checked_by_itself() {
    let right = shop_log().replace("8000000000", "8040000000");
    let output = checked(&(right.clone() + &right.replace("1A2B3C4D", "9E11F0C2"))).await;
    assert_has(
        &output.exits(0).stdout,
        "Commands 5 to 8, as a contact payment",
    );
    let repeated = checked(&right.repeat(2)).await.exits(1);
    assert_has(&repeated.stdout, "FAILED  emv.unpredictable_number");
}

#[tokio::test]
async fn a_log_with_unknown_marks_says_how_to_name_them() {
    let folder = Folder::new();
    folder.write("shop.log", shop_log());
    let refusal = folder.run(&["apdus", "shop.log"]).await.exits(1).stderr;
    assert_has(&refusal, "line 1 has no mark that swittest knows");
    assert_has(&refusal, "--command-mark");
}

#[tokio::test]
async fn a_log_that_windows_has_saved_reads_the_same() {
    let folder = Folder::new();
    folder.write("swittest.toml", SETTING);
    folder.write("plain.log", shop_log());
    let wide = format!("\u{FEFF}{}", shop_log());
    folder.write(
        "wide.log",
        Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    assert_eq!(
        folder.run(&["apdus", "wide.log"]).await.exits(0).stdout,
        folder.run(&["apdus", "plain.log"]).await.exits(0).stdout
    );
}

#[tokio::test]
async fn a_terminals_log_and_the_decoder_go_by_the_marks_in_the_settings() {
    let daemon = Daemon::with(SETTING).await;
    let mut poi = Device::poi(&daemon).await;
    let mut test = expects_approval();
    test["payments"][0]["expectations"] =
        json!({"card": {"sequence": [{"command": "GENERATE AC"}]}});
    let run = daemon.submit(json!({"tests": [test]})).await;
    let switcloud = poi.log_in().await;
    poi.report(
        &switcloud,
        json!({"apdus": shop_log()}),
        json!({"authorization": APPROVED}),
    )
    .await;
    daemon.ended(&run).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);

    let form = http()
        .post(format!("http://{}/tlv", daemon.api))
        .form(&[("hex", shop_log())]);
    let page = form.send().await.unwrap().text().await.unwrap();
    assert_has(&page, "READ RECORD file 3, record 2");
}

#[tokio::test]
async fn an_imported_test_fails_a_terminal_with_the_fault_in_the_log() {
    for (flags, code) in [(&[][..], 0), (&["--fault", "ignores-expiry"][..], 1)] {
        let KernelBench { daemon, .. } = &KernelBench::start(SETTING, flags).await;
        daemon.folder.write("shop.log", shop_log());
        let import = [
            "card",
            "import",
            "shop.log",
            "--test",
            "--emv-config",
            "contact",
        ];
        let test = daemon.cli(&import).await.exits(0).stdout;
        insta::allow_duplicates!(insta::assert_snapshot!(test));
        daemon.folder.write(
            "shop.yaml",
            test.replace("emv: true", "emv: {except: [tsi]}"),
        );
        daemon.cli(&["run", "shop.yaml"]).await.exits(code);
    }
}

#[tokio::test]
async fn an_imported_test_does_not_pass_if_the_terminal_does_not_know_the_card() {
    let KernelBench { daemon, .. } = &KernelBench::start(SETTING, &[]).await;
    daemon.folder.write(
        "shop.log",
        shop_log().replace("A0000000041010", "A0000009991010"),
    );
    let import = [
        "card",
        "import",
        "shop.log",
        "--test",
        "--emv-config",
        "contact",
    ];
    daemon
        .folder
        .write("shop.yaml", daemon.cli(&import).await.exits(0).stdout);
    daemon.cli(&["run", "shop.yaml"]).await.exits(3);
}

#[tokio::test]
async fn a_card_from_stored_evidence_still_authenticates() {
    let bench = KernelBench::start("", &[]).await;
    let payments = "payments: [{amount: 15, expectations: {outcome_status: APPROVED, \
                    card: {sequence: [{command: GENERATE AC, cda: true, tags: {95: '0000000000'}}]}}}]";
    let card = format!("card: {{extends: contact-cda, tags: {{5A: '{PAN}'}}}}");
    assert_eq!(
        bench.test(&format!("{card}\n{payments}")).await["verdict"],
        "PASS"
    );

    let imported = bench
        .daemon
        .cli(&["card", "import", "last", "0"])
        .await
        .exits(0)
        .stdout;
    assert!(!imported.contains(&PAN[..6]), "{imported}");
    bench.daemon.folder.write("cards/again.yaml", imported);
    let again = bench.test(&format!("card: again\n{payments}")).await;
    assert_eq!(again["verdict"], "PASS", "{again}");
}

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn each_sample_of_another_tools_layout_gives_the_same_exchanges() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/logs");
    let folder = Folder::new();
    let decoded = async |name: &str| {
        let output = folder
            .run(&["apdus", samples.join(name).to_str().unwrap()])
            .await;
        // Some layouts leave out Le, and those of T=0 have rounds.
        let line = |line: &str| {
            line.split([','])
                .next()
                .unwrap()
                .split("  00")
                .next()
                .unwrap()
                .to_owned()
        };
        let lines = output
            .stdout
            .lines()
            .map(|one| match one.split_once("  80") {
                Some((title, _)) if one.starts_with('>') => title.to_owned(),
                _ if one.starts_with(['<', '>']) => line(one),
                _ => one.to_owned(),
            });
        (Vec::from_iter(lines), output.stderr)
    };
    let contact = "angles c-apdu tx-rx globalplatformpro pcscd python-emv opensc-tool scriptor cardpeek \
                   t1-ccid t1-marked status-after-data status-before-data prose-after-response stray-time";
    let contactless = "proxmark3-trace proxmark3-emv-exec proxmark3-14a-apdu";
    for (plain, names) in [("contact.log", contact), ("contactless.log", contactless)] {
        for name in names.split(' ') {
            assert_eq!(
                decoded(&format!("{name}.log")).await,
                decoded(plain).await,
                "{name}"
            );
        }
    }
    assert_eq!(decoded("quoted.yaml").await, decoded("contact.log").await);
    for name in ["hydranfc.log", "pn532.log", "swittest-output.log"] {
        assert_has(&decoded(name).await.1, "line ");
    }
}
