//! A test, a script and a FIT cell give the same answer for the same evidence, and damage to the
//! evidence never turns that into PASS. The cases are random, from a fixed seed.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::rig::{
    fitnesse::{Fit, html},
    *,
};

/// Each tag with two values that it may have.
const TAGS: [(&str, [&str; 2]); 3] = [
    ("9F02", ["000000000500", "000000000600"]),
    ("9F27", ["40", "80"]),
    ("95", ["0000008000", "0000000000"]),
];

#[derive(Debug, Clone)]
struct Evidence {
    outcome: String,
    record: Vec<String>,
    log: Option<Vec<String>>,
    /// How many digits are cut from the end of the authorization and of the log.
    cut: [usize; 2],
}

impl Evidence {
    fn random(random: &mut Rng) -> Self {
        let mut record = Vec::new();
        let mut log = vec![tlv("9C", "00")];
        for (tag, values) in TAGS {
            let element = tlv(tag, values[random.usize(..2)]);
            if random.bool() {
                record.push(element.clone());
            }
            if random.bool() {
                log.push(element);
            }
        }
        let outcome = if random.bool() { APPROVED } else { DECLINED }.to_owned();
        Self {
            outcome,
            record,
            log: Some(log),
            cut: [0, 0],
        }
    }

    fn damaged(mut self, random: &mut Rng) -> Self {
        match random.u32(..6) {
            0 => self.outcome.clear(),
            1 => self.record.clear(),
            2 => self.log = None,
            3 => self.record.insert(0, "DF017F".to_owned()),
            _ => self.cut[random.usize(..2)] = random.usize(1..6),
        }
        self
    }

    async fn report(&self, poi: &mut Device, switcloud: &Switcloud) {
        let cut = |text: String, digits: usize| text[..text.len() - digits].to_owned();
        let authorization = cut(
            self.outcome.clone() + &tlv("FF8105", &self.record.concat()),
            self.cut[0],
        );
        let logs = json!({"all_tags": self.log.as_ref().map(|log| cut(log.concat(), self.cut[1]))});
        poi.report(
            switcloud,
            logs,
            json!({"state": "COMPLETED", "authorization": authorization}),
        )
        .await;
    }
}

#[derive(Debug)]
struct Expectation {
    /// As a test's authorization states it.
    in_test: Value,
    field: String,
    value: &'static str,
}

impl Expectation {
    fn random(random: &mut Rng) -> Self {
        let (tag, values) = TAGS[random.usize(..TAGS.len())];
        let group = ["data_record", "transaction_data"][random.usize(..2)];
        let field = format!("{group}.{tag}");
        match random.u32(..5) {
            0 => Self {
                in_test: json!({"outcome_parameter_set": {"status": "APPROVED"}}),
                field: "status".into(),
                value: "APPROVED",
            },
            1 => Self {
                in_test: json!({group: {"tags_present": [tag]}}),
                field,
                value: "present",
            },
            2 => Self {
                in_test: json!({group: {"tags_not_present": [tag]}}),
                field,
                value: "absent",
            },
            _ => Self {
                in_test: json!({group: {"tags": {tag: values[0]}}}),
                field,
                value: values[0],
            },
        }
    }

    fn expects_absence(&self, negated: bool) -> bool {
        self.value == if negated { "present" } else { "absent" }
    }
}

struct Case {
    evidence: Evidence,
    expectation: Expectation,
    negated: bool,
}

async fn verdicts_of(
    daemon: &Daemon,
    poi: &mut Device,
    request: Value,
    cases: &[&Case],
) -> Vec<String> {
    let run = daemon.submit(request).await;
    let switcloud = poi.log_in().await;
    for case in cases {
        case.evidence.report(poi, &switcloud).await;
    }
    daemon
        .tests(&run)
        .await
        .iter()
        .map(|test| text(&test["verdict"]).to_owned())
        .collect()
}

async fn verdicts_of_cells(
    daemon: &Daemon,
    poi: &mut Device,
    cases: &[&Case],
) -> Vec<&'static str> {
    let mut fit = Fit::start(daemon.command(&[])).await;
    let mut switcloud = None;
    let mut verdicts = Vec::new();
    for Case {
        evidence,
        expectation: Expectation { field, value, .. },
        negated,
    } in cases
    {
        let check = if *negated { "check not" } else { "check" };
        fit.send(&html(&format!(
            "|script|Bench|{POI}|\n|show|pay|5.00|\n|{check}|{field}|{value}|"
        )))
        .await;
        if switcloud.is_none() {
            switcloud = Some(poi.log_in().await);
        }
        evidence.report(poi, switcloud.as_ref().unwrap()).await;
        verdicts.push(match fit.answer().await.1 {
            [1, 0, 0, 0] => "PASS",
            [0, 1, 0, 0] => "FAIL",
            [0, 0, 0, 1] => "NON CONCLUSIVE",
            counts => panic!("{counts:?}"),
        });
    }
    verdicts
}

#[tokio::test]
async fn every_way_to_state_an_expectation_gives_the_same_sound_verdict() {
    let mut random = Rng::with_seed(0x9F27);
    let mut cases = Vec::new();
    for _ in 0..50 {
        let whole = Evidence::random(&mut random);
        let seed = random.u64(..);
        let negated = random.bool();
        for evidence in [whole.clone(), whole.damaged(&mut random)] {
            cases.push(Case {
                evidence,
                expectation: Expectation::random(&mut Rng::with_seed(seed)),
                negated,
            });
        }
    }
    let all: Vec<_> = cases.iter().collect();
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;

    let script_case = |case: &Case| {
        let Expectation { field, value, .. } = &case.expectation;
        format!(
            "<TestCase><TestStep matchResult='{}'><StartPayment amount='5.00'/><TestAssertion \
             field='{field}' equals='{value}'/></TestStep></TestCase>",
            !case.negated
        )
    };
    let script = format!(
        "<TestSuite>{}</TestSuite>",
        cases.iter().map(script_case).collect::<String>()
    );
    let of_scripts = verdicts_of(&daemon, &mut poi, json!({"script": script}), &all).await;

    // A test cannot negate.
    let (plain, expected): (Vec<_>, Vec<_>) = cases
        .iter()
        .zip(of_scripts.clone())
        .filter(|(case, _)| !case.negated)
        .unzip();
    let tests: Vec<_> = plain
        .iter()
        .map(|case| test_of(case.expectation.in_test.clone()))
        .collect();
    assert_eq!(
        verdicts_of(&daemon, &mut poi, json!({"tests": tests}), &plain).await,
        expected
    );
    assert_eq!(verdicts_of_cells(&daemon, &mut poi, &all).await, of_scripts);

    for (cases, verdicts) in cases.chunks(2).zip(of_scripts.chunks(2)) {
        let Case {
            evidence,
            expectation,
            negated,
        } = &cases[1];
        let became_pass = verdicts[0] != "PASS" && verdicts[1] == "PASS";
        assert!(
            !became_pass || expectation.expects_absence(*negated),
            "{evidence:?} {expectation:?} {negated}"
        );
    }
    let mut seen = BTreeMap::<_, u32>::new();
    for verdict in &of_scripts {
        *seen.entry(verdict).or_default() += 1;
    }
    assert!(
        seen.len() == 3 && seen.values().all(|count| *count >= 3),
        "{seen:?}"
    );
}
