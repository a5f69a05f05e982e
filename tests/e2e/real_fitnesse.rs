//! The real FitNesse, against `swittest demo --stay`. It listens on every interface, so both run in
//! a network namespace that has only loopback.

use std::{env, path::Path};

use tokio::process::Command;

use crate::rig::*;

struct Wiki {
    folder: Folder,
    demo: Process,
}

impl Wiki {
    async fn start(protocol: &str) -> Self {
        let folder = Folder::new();
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/fitnesse/FitNesseRoot");
        Process::start(
            Command::new("cp")
                .arg("-r")
                .arg(example)
                .arg(folder.path("")),
        )
        .end()
        .await
        .exits(0);
        folder.edit(
            "FitNesseRoot/TerminalTests/content.txt",
            "{slim}",
            &format!("{{{protocol}}}"),
        );
        let mut isolated = Command::new("unshare");
        isolated.args(["--map-root-user", "--net", "--uts", "sh", "-c"]);
        isolated.arg("ip link set lo up && hostname localhost && exec swittest demo --stay");
        let demo = Process::start(Self::within(&folder, &mut isolated));
        demo.stdout.line_with("stay until Ctrl-C").await;
        Self { folder, demo }
    }

    fn within<'c>(folder: &Folder, command: &'c mut Command) -> &'c mut Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_swittest"))
            .parent()
            .unwrap()
            .display();
        let path = format!("{binaries}:{}:/usr/sbin:/sbin", env::var("PATH").unwrap());
        command
            .current_dir(folder.path(""))
            .env("PATH", path)
            .env("TMPDIR", folder.path(""))
    }

    async fn run(&self, arguments: &[&str]) -> String {
        let mut beside = Command::new("nsenter");
        beside.args([
            "--user",
            "--preserve-credentials",
            "--net",
            "--uts",
            "--target",
        ]);
        beside
            .arg(self.demo.child.id().unwrap().to_string())
            .args(arguments);
        Process::start(Self::within(&self.folder, &mut beside))
            .end()
            .await
            .stdout
    }

    async fn fitnesse(&self, query: &str) -> String {
        let jar = env::var("FITNESSE_JAR").expect("FITNESSE_JAR names FitNesse's jar");
        self.run(&[
            "java",
            "-Dfile.encoding=UTF-8",
            "-jar",
            &jar,
            "-o",
            "-e",
            "0",
            "-p",
            "8080",
            "-d",
            ".",
            "-c",
            query,
        ])
        .await
    }

    /// Each page's name and counts: right, wrong, ignored, exceptions.
    async fn counts(&self, query: &str) -> Vec<String> {
        let output = self.fitnesse(&format!("{query}&format=text")).await;
        let pages = output.lines().filter(|line| line.contains(" R:"));
        let page = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            format!("{} {}", words[6], words[2..6].join(" "))
        };
        pages.map(page).collect()
    }

    fn add_page(&self, name: &str, content: &str) {
        self.folder.write(
            &format!("FitNesseRoot/TerminalTests/{name}/content.txt"),
            content,
        );
        self.folder.write(
            &format!("FitNesseRoot/TerminalTests/{name}/properties.xml"),
            "<properties><Test/></properties>",
        );
    }

    async fn last_run(&self) -> Value {
        serde_json::from_str(&self.run(&["swittest", "show", "last", "--json"]).await).unwrap()
    }
}

const FAULTY: &str = "
!|Payments|${POI}|shop|
|amount|card|status?|cmv?|
|5.00|${MASTERCARD}|DECLINED|NO CVM|
";

#[tokio::test]
#[ignore = "needs Java, iproute2, user namespaces, and FitNesse's jar in FITNESSE_JAR"]
async fn under_fit_a_wiki_shows_just_its_faults() {
    let wiki = Wiki::start("fit").await;
    assert_eq!(
        wiki.counts("TerminalTests?suite").await,
        [
            "PaymentRows R:17 W:0 I:0 E:0",
            "StepByStep R:8 W:0 I:0 E:0",
            "StoredSuite R:6 W:0 I:0 E:0"
        ]
    );
    let run = wiki.last_run().await;
    assert_eq!(text(&run["verdict"]), "PASS");
    assert_eq!(run["counts"]["pass"], 10);

    wiki.add_page("FaultyPage", FAULTY);
    assert_eq!(
        wiki.counts("TerminalTests.FaultyPage?test").await,
        ["FaultyPage R:0 W:1 I:0 E:1"]
    );
    assert_eq!(wiki.last_run().await["verdict"], "FAIL");
}

#[tokio::test]
#[ignore = "needs Java, iproute2, user namespaces, and FitNesse's jar in FITNESSE_JAR"]
async fn under_slim_a_wiki_shows_just_its_faults() {
    let wiki = Wiki::start("slim").await;
    assert_eq!(
        wiki.counts("TerminalTests?suite").await,
        [
            "PaymentRows R:17 W:0 I:3 E:0",
            "StepByStep R:8 W:0 I:0 E:0",
            "StoredSuite R:6 W:0 I:3 E:0"
        ]
    );
    let run = wiki.last_run().await;
    assert_eq!(
        run["counts"],
        json!({"pass": 3, "fail": 0, "non_conclusive": 7, "not_run": 0})
    );
    assert_eq!(
        run["results"][0]["reason"],
        json!({"code": "not_checked", "message": "judged by FitNesse"})
    );

    wiki.add_page("FaultyPage", FAULTY);
    assert_eq!(
        wiki.counts("TerminalTests.FaultyPage?test").await,
        ["FaultyPage R:0 W:1 I:0 E:1"]
    );
}

#[tokio::test]
#[ignore = "needs Java, iproute2, user namespaces, and FitNesse's jar in FITNESSE_JAR"]
async fn a_symbol_from_a_scenario_reaches_a_later_table_under_slim() {
    let wiki = Wiki::start("slim").await;
    wiki.add_page(
        "ScenarioPage",
        "
!|scenario|tap|amount|gives|outcome|
|pay|@amount|with card|${MASTERCARD}|
|check|status|@outcome|

!|script|Bench|${POI}|shop|
|tap|5.00|gives|APPROVED|
|$paid=|9F02|

!|tap gives|
|amount|outcome|
|150.00|ONLINE REQUEST|

!|Payments|${POI}|shop|
|9F02|card|9F02?|
|$paid|${MASTERCARD}|$paid|
",
    );
    assert_eq!(
        wiki.counts("TerminalTests.ScenarioPage?test").await,
        ["ScenarioPage R:5 W:0 I:0 E:0"]
    );
}
