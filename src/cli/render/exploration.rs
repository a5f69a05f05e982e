//! What an exploration has found, and which checks it has exercised.

use std::path::Path;

use indexmap::IndexMap;

use super::{output::print, verdicts::coloured};
use crate::{
    explore::{Exercise, Explorer, Finding, Wrong},
    text::{join, plural, printable},
};

const WIDTH: usize = 116;

pub fn print_finding(finding: &Finding, file: &Path) {
    let heading = |wrong: &Wrong| match wrong {
        Wrong::Check(check) => check.heading(),
        Wrong::Breakdown(reason) => reason.code.to_string(),
    };
    let mut line = format!(
        "{}: {}",
        join(finding.wrongs.iter().map(heading), ", "),
        finding.name()
    );
    if let Some(doubt) = finding.confirmation.doubt() {
        line += &format!(" [{doubt}]");
    }
    line += &format!(" -> {}", file.display());
    let verdict = coloured(finding.verdict());
    print(format_args!("{verdict:14} {}", printable(&line)));
}

/// Returns the lines of the comment for the finding's file.
pub fn finding_in_full(finding: &Finding) -> Vec<String> {
    let mut lines = Vec::new();
    for wrong in &finding.wrongs {
        match wrong {
            Wrong::Check(check) => lines.extend([
                check.heading(),
                format!("  expected: {}", check.expected_in_full()),
                format!("  actual:   {}", check.found_in_full()),
            ]),
            Wrong::Breakdown(reason) => lines.push(format!("NON CONCLUSIVE: {reason}")),
        }
    }
    let doubt = finding.confirmation.doubt();
    lines.extend(doubt.map(|doubt| format!("Note: {doubt}.")));
    lines
}

pub fn print_totals(explorer: &Explorer, findings: usize, folder: &Path) {
    let mut groups = IndexMap::from([
        ("Checks that were made in both directions", Vec::new()),
        ("Checks that always expected the same", Vec::new()),
        ("Checks that were never made", Vec::new()),
    ]);
    for (check, exercise) in explorer.exercises() {
        let name = check.to_string().replace("emv.", "");
        match exercise {
            Exercise::Several => groups[0].push(name),
            Exercise::Only(expected) => groups[1].push(format!("{name} ({expected})")),
            Exercise::Never => groups[2].push(name),
        }
    }
    for (heading, names) in groups.iter().filter(|(_, names)| !names.is_empty()) {
        print(format_args!("\n{heading} ({}):", names.len()));
        print_wrapped(names);
    }
    let tally = &explorer.tally;
    print(format_args!(
        "\n{}, {} of them for shrinking; {} could not be judged.",
        plural(tally.all, "payment"),
        tally.for_shrinking,
        tally.not_judged
    ));
    match findings {
        0 => print("Nothing was found."),
        _ => print(format_args!(
            "{}. Run the tests with `swittest run {}`.",
            plural(findings, "finding"),
            printable(&folder.join("").display().to_string())
        )),
    }
}

fn print_wrapped(names: &[String]) {
    let mut line = String::new();
    for name in names {
        if !line.is_empty() && line.len() + name.len() > WIDTH {
            print(printable(&std::mem::take(&mut line)));
        }
        line += &format!("  {name}");
    }
    print(printable(&line));
}
