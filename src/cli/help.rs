//! The layout of `swittest --help`, which lists the commands by task. Clap itself can only print
//! one list.

use clap::Command;

/// Each heading with its commands. The commands' descriptions are the doc comments in
/// [`super::Command`].
const GROUPS: &[(&str, &[&str])] = &[
    ("Get started", &["demo", "init", "serve", "sim"]),
    (
        "Write tests",
        &["suites", "verify", "schema", "record", "card"],
    ),
    (
        "Run tests",
        &[
            "run", "explore", "pay", "rerun", "resume", "wait", "continue", "cancel",
        ],
    ),
    (
        "Read results",
        &[
            "runs", "show", "report", "export", "diff", "history", "rejudge", "waivers",
        ],
    ),
    (
        "Manage benches",
        &[
            "benches",
            "pools",
            "quarantine",
            "release",
            "poi",
            "probe",
            "conform",
        ],
    ),
    ("Decode EMV data", &["tlv", "tag", "apdus"]),
    ("Connect other tools", &["switcloud", "fit", "slim"]),
    (
        "Administer",
        &["backup", "store", "hash-password", "completions", "manual"],
    ),
];

/// Changes only the top-level help. Hiding the commands instead would drop them from completions
/// and man pages.
pub fn group_commands(cli: Command) -> Command {
    let style = *cli.get_styles().get_header();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n\n".to_owned();
    for (heading, names) in GROUPS {
        let commands = names
            .iter()
            .filter_map(|name| cli.find_subcommand(name))
            .zip(0..)
            .map(|(command, position)| command.clone().display_order(position));
        // Clap formats each group as the help of a command of its own, so that it aligns and wraps
        // the lines.
        let list = Command::new(heading)
            .subcommands(commands)
            .disable_help_subcommand(true)
            .help_template("{subcommands}")
            .render_help();
        template += &format!("{style}{heading}:{style:#}\n{}\n", list.ansi());
    }
    template += &format!("{style}Options:{style:#}\n{{options}}\n\n");
    template += "`swittest help COMMAND` shows a command's arguments and flags.{after-help}";
    cli.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let cli = crate::cli::Command::command();
        let mut commands: Vec<_> = cli.get_subcommands().map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS
            .iter()
            .flat_map(|(_, names)| *names)
            .copied()
            .collect();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, commands);
    }

    #[test]
    fn help_lists_commands_under_their_heading() {
        let help = group_commands(crate::cli::Command::command())
            .render_help()
            .to_string();
        assert!(
            help.contains("\n\nDecode EMV data:\n  tlv    Decode BER-TLV\n  tag    Explain"),
            "{help}"
        );
    }
}
