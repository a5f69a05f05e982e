//! The PIN and the keys of a user's own card, which only those who ask for them and have the role
//! `full` get.

use std::{fs, io::Read};

use reqwest::Method;

use crate::rig::{kernel::Probe, *};

const PIN: &str = "739182645011";
const MASTER_KEY: &str = "C1D2E3F4A5B6978812345678DEADBEEF";
const PAN: &str = "4761739001010119";

const TESTS: &str = "
tests:
  - name: of the test
    card: own
    payments: [{ amount: 1, expectations: { outcome_status: APPROVED } }]
  - name: of a payment
    payments:
      - { amount: 1, card: { extends: contact-sda, applications: [{ pin: 739182645011 }] } }
";
const SCRIPT: &str = "<TestSuite><TestCase name='script'><TestStep>
     <StartPayment config='shop' amount='1' card='own'/>
     <TestAssertion field='status' equals='APPROVED'/></TestStep></TestCase></TestSuite>";

struct Lab {
    daemon: Daemon,
    /// The PIN, the master key and a prime.
    secrets: [String; 3],
}

impl Lab {
    async fn start(settings: &str) -> Self {
        let daemon = Daemon::with(settings).await;
        let keys = daemon.cli(&["card", "keys"]).await.exits(0).stdout;
        let prime = keys
            .split_whitespace()
            .find(|word| word.len() > 100)
            .unwrap()
            .to_owned();
        let card =
            format!("extends: contact-dda\npin: {PIN}\nissuer_master_key: {MASTER_KEY}\n{keys}");
        daemon.folder.write("suites/cards/own.yaml", card);
        daemon.folder.write("suites/own/tests/a.yaml", TESTS);
        daemon.folder.write("suites/own/tests/b.xml", SCRIPT);
        Self {
            daemon,
            secrets: [PIN.to_owned(), MASTER_KEY.to_owned(), prime],
        }
    }

    /// Runs the suite on a bench whose terminal approves each payment.
    async fn after_a_run() -> Self {
        let lab = Self::start("").await;
        let _probe = Probe::start(&lab.daemon).await;
        let mut poi = Device::poi(&lab.daemon).await;
        let run = lab.daemon.submit(json!({"suite": "own"})).await;
        let switcloud = poi.log_in().await;
        for _ in 0..3 {
            let request = poi.expect(1003).await;
            let result = json!({
                "state": "COMPLETED",
                "outcome_status": "APPROVED",
                "authorization": APPROVED,
            });
            switcloud.write(&request, result).await;
            poi.reply(&request, 0).await;
        }
        lab.daemon.ended(&run).await;
        lab
    }

    /// Returns the text of all the files in the last run's archive.
    async fn export(&self, flags: &[&str]) -> String {
        self.daemon
            .cli(&[&["export", "last", "run.zip"], flags].concat())
            .await
            .exits(0);
        let mut archive =
            zip::ZipArchive::new(fs::File::open(self.daemon.folder.path("run.zip")).unwrap())
                .unwrap();
        archive
            .extract(self.daemon.folder.path("exported"))
            .unwrap();
        let mut text = String::new();
        for index in 0..archive.len() {
            archive
                .by_index(index)
                .unwrap()
                .read_to_string(&mut text)
                .unwrap();
        }
        text
    }
}

#[tokio::test]
async fn nothing_serves_a_cards_secrets_unasked() {
    let lab = Lab::after_a_run().await;
    let run = lab.daemon.last_run().await;
    let mut served = lab.export(&[]).await;
    assert_has(&served, r#""withheld":["pin","issuer_master_key","keys"]"#);
    for path in [
        "",
        "/tests",
        "/tests/0",
        "/tests/1",
        "/tests/2",
        "/messages",
        "/events",
        "/recording",
    ] {
        served += &lab.daemon.text(&format!("/api/v1/runs/{run}{path}")).await;
    }
    for path in [
        "/api/v1/suites/own",
        "/api/tests/own/0",
        &format!("/runs/{run}/tests/0"),
    ] {
        served += &lab.daemon.text(path).await;
    }
    for secret in &lab.secrets {
        assert!(!served.contains(secret), "{secret} is in {served}");
    }
}

#[tokio::test]
async fn secrets_are_served_when_asked_for() {
    let lab = Lab::after_a_run().await;
    let exported = lab.export(&["--with-secrets"]).await;
    let recorded = lab
        .daemon
        .cli(&["record", "last", "--with-secrets"])
        .await
        .exits(0)
        .stdout;
    for secret in &lab.secrets {
        assert_has(&exported, secret);
        assert_has(&recorded, secret);
    }
    lab.daemon
        .cli(&["verify", "exported/tests.json"])
        .await
        .exits(0);
}

#[tokio::test]
async fn a_test_whose_secrets_were_withheld_is_refused() {
    let lab = Lab::after_a_run().await;
    lab.export(&[]).await;
    let errors = lab
        .daemon
        .cli(&["run", "exported/tests.json"])
        .await
        .exits(2)
        .stderr;
    assert_eq!(
        errors.matches("this card's `pin` was withheld").count(),
        2,
        "{errors}"
    );
    assert_has(
        &lab.daemon.cli(&["record", "last"]).await.exits(0).stderr,
        "--with-secrets",
    );
}

#[tokio::test]
async fn only_the_role_full_may_ask_for_secrets() {
    let tokens = "{ name = 'reader', token = 'r', role = 'read' }, { name = 'writer', token = 'w', \
         role = 'full' }";
    let Lab { daemon, .. } = Lab::start(&format!("[auth]\ntokens = [{tokens}]")).await;
    let submit = daemon
        .request(Method::POST, "/api/v1/runs")
        .json(&json!({"suite": "own", "poi_id": POI}));
    assert_eq!(submit.bearer_auth("w").send().await.unwrap().status(), 201);
    for route in ["export", "recording"] {
        for (token, query, status) in [
            ("r", "", 200),
            ("r", "?with_secrets=true", 403),
            ("w", "?with_secrets=true", 200),
        ] {
            let request = daemon.request(Method::GET, &format!("/api/v1/runs/last/{route}{query}"));
            assert_eq!(
                request.bearer_auth(token).send().await.unwrap().status(),
                status,
                "{token} {route}{query}"
            );
        }
    }
}

#[tokio::test]
async fn a_generated_name_has_no_secret_of_its_case() {
    let folder = Folder::new();
    let case = |pin: &str| format!("{{ number: {PAN}, code: {pin}, key: {MASTER_KEY} }}");
    let test = format!(
        "name: pay with ${{number}}\ncases: [{}, {}]\npayments: [{{ amount: 1 }}]\n\
         card: {{ extends: contact-sda, pin: '${{code}}', issuer_master_key: '${{key}}', \
         tags: {{ 5A: '${{number}}' }} }}",
        case(PIN),
        case("4321")
    );
    folder.write("test.yaml", test);
    let listed = folder
        .run(&["run", "test.yaml", "--dry-run"])
        .await
        .exits(0)
        .stdout;
    for number in [1, 2] {
        let label = format!("[number=476173******0119, code=****, key=****] #{number}");
        assert_has(&listed, &format!("pay with 476173******0119 {label}"));
    }
}
