//! Follows `docs/tutorial.md` as a reader would, and compares what is printed with what the page
//! shows.
//!
//! In a `console` block, a line that starts with `$ ` is a command, and the lines after it are its
//! output. Any other block is saved or appended to the file that the text before it names last.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use tokio::process::Command;
use wildmatch::WildMatchPattern;

use crate::rig::*;

const PAGE: &str = include_str!("../../docs/tutorial.md");

#[tokio::test]
async fn every_command_prints_what_the_tutorial_shows() {
    let folder = Folder::new();
    let mut reader = Reader {
        directory: folder.path(""),
        daemon: None,
        simulator: None,
    };
    let parts: Vec<_> = PAGE.split("```").collect();
    for pair in parts.chunks_exact(2) {
        match pair[1].split_once('\n').unwrap() {
            ("console", block) => reader.follow(block).await,
            (_, contents) => reader.write_file(pair[0], contents),
        }
    }
    assert!(
        folder.path("lab/results.html").exists(),
        "the tutorial was not followed to its end"
    );
}

#[test]
fn the_tutorial_may_leave_out_only_what_it_marks() {
    assert!(shows("a  …s\n…\nd", "a 0.1s\nb\nc\nd\n"));
    assert!(!shows("a\nc", "a\nb\nc"));
    assert!(!shows("a …", "a b\nc"));
    assert!(!shows("…\nPASS", "a\nFAIL"));
    assert!(!shows("", "a"));
}

struct Reader {
    directory: PathBuf,
    daemon: Option<Daemon>,
    simulator: Option<Process>,
}

impl Reader {
    fn write_file(&self, instruction: &str, contents: &str) {
        let (before, name) = instruction
            .trim_end()
            .strip_suffix("`:")
            .unwrap()
            .rsplit_once('`')
            .unwrap();
        let is_new = !before.ends_with("to the end of ");
        let file = fs::File::options()
            .append(true)
            .create_new(is_new)
            .open(self.directory.join(name));
        file.unwrap().write_all(contents.as_bytes()).unwrap();
    }

    async fn follow(&mut self, block: &str) {
        let block = format!("\n{block}");
        let steps = block
            .split("\n$ ")
            .skip(1)
            .map(|step| step.split_once('\n').unwrap_or((step, "")));
        let mut steps = steps.peekable();
        while let Some((line, shown)) = steps.next() {
            // A command must succeed unless the page goes on to show its exit code.
            let code = steps.next_if(|(next, _)| *next == "echo $?");
            let code = code.map_or(0, |(_, code)| code.trim().parse().unwrap());
            let printed = self.enter(line, shown, code).await;
            assert!(
                shows(shown, &printed),
                "`{line}` printed:\n{printed}\nbut the page shows:\n{shown}"
            );
        }
    }

    async fn enter(&mut self, line: &str, shown: &str, code: i32) -> String {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["cd", name] => {
                self.directory.push(name);
                String::new()
            }
            ["swittest", "serve", ..] => {
                self.press_ctrl_c().await;
                let daemon = Daemon::started_by(self.shell(line), Folder::new()).await;
                self.daemon
                    .insert(daemon)
                    .process
                    .stderr
                    .line_with("ready")
                    .await
            }
            ["swittest", "sim", ..] => {
                let simulator = Process::start(&mut self.shell(line));
                self.simulator
                    .insert(simulator)
                    .stderr
                    .line_with("simulating")
                    .await
            }
            // The reader looks at these lists to see that the simulator has connected.
            ["swittest", "benches" | "pools"] => {
                let look = async || {
                    Some(self.run(line, code).await).filter(|printed| shows(shown, printed))
                };
                until(&format!("`{line}` to print:\n{shown}"), look).await
            }
            _ => self.run(line, code).await,
        }
    }

    async fn run(&self, line: &str, code: i32) -> String {
        Process::start(&mut self.shell(line))
            .end()
            .await
            .exits(code)
            .stdout
    }

    async fn press_ctrl_c(&mut self) {
        let mut running = Vec::new();
        running.extend(self.simulator.take());
        running.extend(self.daemon.take().map(|daemon| daemon.process));
        for mut process in running {
            process.signal("INT").await;
            process.end().await;
        }
    }

    /// The daemon listens on free ports, which the other commands learn from their environment.
    fn shell(&self, line: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_swittest")).parent().unwrap();
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &format!("exec {line}")])
            .current_dir(&self.directory)
            .env_clear();
        command.env(
            "PATH",
            format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()),
        );
        if let Some(Daemon {
            api,
            device_http,
            poi,
            probe,
            ..
        }) = &self.daemon
        {
            command.env("SWITTEST_URL", format!("http://{api}"));
            command.envs(Daemon::listen(
                [api, device_http, poi, probe].map(String::as_str),
            ));
        }
        command
    }
}

/// `…` stands for any text within a line, or for any number of lines when it is alone on one.
/// Blank lines and the width of columns do not count.
fn shows(shown: &str, printed: &str) -> bool {
    fn lines(text: &str) -> Vec<String> {
        let lines = text
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        lines.filter(|line| !line.is_empty()).collect()
    }
    fn fits(shown: &[String], printed: &[String]) -> bool {
        match (shown, printed) {
            ([gap, rest @ ..], _) if gap == "…" => {
                (0..=printed.len()).any(|at| fits(rest, &printed[at..]))
            }
            ([pattern, shown @ ..], [line, printed @ ..]) => {
                WildMatchPattern::<'…', '\0'>::new(pattern).matches(line) && fits(shown, printed)
            }
            _ => shown.is_empty() && printed.is_empty(),
        }
    }
    fits(&lines(shown), &lines(printed))
}
