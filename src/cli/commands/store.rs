//! `swittest store`.

use clap::Subcommand;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        render::output::print,
    },
    store,
    store::Location,
    text::plural,
};

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Copy a SQLite history into a PostgreSQL database that has no runs, and verify every row
    Copy {
        /// sqlite://FILE, whose daemon has been stopped
        from: String,
        /// postgres://USER@HOST/DATABASE; the password may be in PGPASSWORD
        to: String,
    },
}

impl StoreCommand {
    pub async fn execute(self) -> CommandResult {
        let Self::Copy { from, to } = self;
        // The URLs are parsed here and not by clap, whose error message would repeat a password.
        let parse = |name, url: String| {
            url.parse::<Location>()
                .map_err(|why| Exit::Usage.because(format!("{name}: {why}")))
        };
        let from = parse("FROM", from)?;
        let to = parse("TO", to)?;
        let print_table = |table: &str, rows| {
            print(format_args!("{table}: {}", plural(rows as usize, "row")));
        };
        store::copy(&from, &to, print_table)
            .await
            .map_err(|error| Exit::Usage.because(error.to_string()))?;
        print(format_args!(
            "Copied {from} to {to}; every row reads back the same."
        ));
        Ok(Exit::Done)
    }
}
