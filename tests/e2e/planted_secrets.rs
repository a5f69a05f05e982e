//! Seeded payments in which a terminal repeats its card's PAN, PIN and key wherever it can.

use crate::rig::{card_bench::*, *};

struct Planted {
    pan: String,
    pin: String,
    key: String,
}

impl Planted {
    fn new(random: &mut fastrand::Rng) -> Self {
        let mut digits =
            |count: usize| String::from_iter((0..count).map(|_| random.char('1'..='9')));
        Self {
            pan: format!("5{}", digits(15)),
            pin: digits(9),
            key: format!("AB{}", digits(30)),
        }
    }

    fn pin_block(&self) -> String {
        format!("29{}FFFFF", self.pin)
    }

    /// The PAN is only in a record of the card's own, which the terminal does not read.
    fn card(&self) -> Value {
        let record = json!({"sfi": 1, "data": tlv("70", &tlv("5A", &self.pan))});
        json!({
            "extends": "contact-sda",
            "pin": self.pin,
            "issuer_master_key": self.key,
            "records": [record],
        })
    }

    fn in_proprietary_tags(&self, random: &mut fastrand::Rng) -> String {
        let mut values = [
            self.pan.clone(),
            hex::encode(&self.pan),
            self.pin_block(),
            format!("09{}FFFFF", self.pin),
            hex::encode(&self.pin),
            self.key.clone(),
        ];
        random.shuffle(&mut values);
        values
            .iter()
            .map(|value| tlv(&format!("DF{:02X}", random.u8(0x40..0x7F)), value))
            .collect()
    }

    fn in_log(&self, random: &mut fastrand::Rng) -> String {
        let (before, after) = random
            .choice([("", ""), ("02", "1A2B"), ("00400D", "A7")])
            .unwrap();
        let record = tlv("70", &tlv("5A", &self.pan));
        let lines = [
            format!(">> {before}00B2010C00{after}"),
            format!("<< {before}{record}9000{after}"),
            format!(">> {before}0020008008{}{after}", self.pin_block()),
            format!("<< {before}9000{after}"),
        ];
        lines.join("\n")
    }

    fn in_words(&self, random: &mut fastrand::Rng) -> String {
        let label = random
            .choice(["pin=", "PIN ", "entered ", "\"code\":"])
            .unwrap();
        format!("{label}{} for {} under {}", self.pin, self.pan, self.key)
    }

    fn assert_absent_from(&self, output: &str) {
        let output = output.to_uppercase();
        for secret in [&self.pan[4..14], &self.pin, &self.key] {
            assert!(!output.contains(secret), "{secret}");
            assert!(!output.contains(&hex::encode(secret)), "{secret} as text");
        }
    }
}

#[tokio::test]
async fn what_a_terminal_repeats_of_its_card_is_in_no_result() {
    let mut random = fastrand::Rng::with_seed(1);
    let all: Vec<_> = (0..12).map(|_| Planted::new(&mut random)).collect();
    let expectations = json!({"expectations": {"outcome_status": "DECLINED"}});
    let tests: Vec<_> = all
        .iter()
        .map(|planted| card_test(planted.card(), expectations.clone()))
        .collect();
    let mut bench = CardBench::running(json!({"tests": tests})).await;
    for planted in &all {
        let (request, _reader) = bench.start_payment().await;
        let logs = json!({
            "apdus": planted.in_log(&mut random),
            "all_tags": planted.in_proprietary_tags(&mut random),
            "trace": planted.in_words(&mut random),
        });
        bench.switcloud.write_log(&request, logs).await;
        let authorization = APPROVED.to_owned() + &planted.in_proprietary_tags(&mut random);
        bench
            .switcloud
            .write(
                &request,
                json!({"state": "COMPLETED", "authorization": authorization}),
            )
            .await;
        let status = json!({"code": 0, "message": planted.in_words(&mut random)});
        bench.poi.answer(&request, json!({"status": status})).await;
    }
    assert_eq!(bench.verdicts().await, ["FAIL expectation"; 12]);

    let mut output = String::new();
    for route in [
        "tests",
        "messages",
        "events",
        "report?format=html",
        "report?format=junit",
    ] {
        output += &bench
            .daemon
            .text(&format!("/api/v1/runs/{}/{route}", bench.run))
            .await;
    }
    for index in 0..all.len() {
        output += &bench
            .daemon
            .cli(&["show", "last", &index.to_string()])
            .await
            .stdout;
        output += &bench
            .daemon
            .text(&format!("/runs/{}/tests/{index}", bench.run))
            .await;
    }
    assert!(!output.contains("sha256") && !output.contains("SHA-256"));
    for planted in &all {
        planted.assert_absent_from(&output);
    }
}

#[tokio::test]
async fn a_log_never_gives_its_pin_away_when_card_data_is_kept() {
    let mut random = fastrand::Rng::with_seed(2);
    let planted = Planted::new(&mut random);
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": vec![expects_approval(); 8], "keep_card_data": true}))
        .await;
    let switcloud = poi.log_in().await;
    for _ in 0..8 {
        poi.report(
            &switcloud,
            json!({"apdus": planted.in_log(&mut random)}),
            json!({"authorization": APPROVED}),
        )
        .await;
    }
    assert_eq!(daemon.verdicts(&run).await, ["PASS"; 8]);
    assert!(
        !daemon
            .folder
            .stored_text("swittest.db")
            .await
            .contains(&planted.pin)
    );
}

#[tokio::test]
async fn the_apdus_command_prints_no_card_data() {
    let mut random = fastrand::Rng::with_seed(3);
    let folder = Folder::new();
    let mut codes = std::collections::BTreeSet::new();
    for _ in 0..8 {
        let planted = Planted::new(&mut random);
        folder.write("card.log", planted.in_log(&mut random));
        let output = folder.run(&["apdus", "card.log"]).await;
        planted.assert_absent_from(&format!("{}{}", output.stdout, output.stderr));
        codes.insert(output.code.unwrap());
    }
    assert_eq!(
        codes,
        [0, 1].into(),
        "a log of bare APDUs is read, and one with wrong checksums is refused"
    );
}
