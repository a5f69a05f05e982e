//! `swittest card`.

use std::{collections::BTreeSet, path::Path};

use clap::Subcommand;

use super::import::ImportCommand;
use crate::{
    card::{self, ResolvedCard},
    cli::{
        exit::{CommandError, CommandResult, Exit},
        flags::daemon_folder,
        render::{
            exchanges::print_trace,
            output::{print, print_json},
        },
    },
    model::{CardKeys, Primes},
    suite::{self, Cards, Scopes},
    text::{Unknown, join, printable},
};

#[derive(Subcommand)]
pub enum CardCommand {
    /// List the shipped cards, and those in `cards` here and in the daemon's suites folder
    List,
    /// Print a card as a terminal would read it, decoded
    Show {
        /// A card's name or file
        card: String,
    },
    /// Print a card that answers as the one in a log, or in a stored test, did
    Import(Box<ImportCommand>),
    /// Print a new set of RSA keys, to put in a card
    Keys {
        /// The index of the certification authority's key, in hex
        #[arg(long, default_value = "7F", value_parser = |text: &str| u8::from_str_radix(text, 16))]
        index: u8,
    },
    /// Print the key scope that a terminal needs for these cards
    Ca {
        /// Names or files [default: the shipped cards]
        cards: Vec<String>,
    },
}

impl CardCommand {
    pub async fn execute(self) -> CommandResult {
        let unusable = |why: String| Exit::Usage.because(printable(&why));
        match self {
            Self::List => {
                let cards = nearby();
                let names = BTreeSet::from_iter(cards.names());
                print(join(names.into_iter().map(printable), "\n"));
            }
            Self::Show { card } => {
                let trace = card::read_whole(&find(&card)?).map_err(unusable)?;
                print_trace(&trace, &[]);
            }
            Self::Import(command) => return command.execute().await,
            Self::Keys { index } => {
                let keys =
                    card::generate_keys(index).map_err(|cause| unusable(cause.to_string()))?;
                print_keys(keys);
            }
            Self::Ca { mut cards } => {
                if cards.is_empty() {
                    cards.extend(card::shipped_names().map(str::to_owned));
                }
                let cards: Vec<_> = cards
                    .iter()
                    .map(|name| find(name))
                    .collect::<Result<_, _>>()?;
                print_json(&card::ca_scope(&cards).map_err(unusable)?);
            }
        }
        Ok(Exit::Done)
    }
}

fn nearby() -> Cards {
    Scopes::default()
        .then_beside(["."])
        .then_fallback(&daemon_folder())
        .cards
}

/// Returns a card with everything that it inherits.
fn find(name: &str) -> Result<ResolvedCard, CommandError> {
    let card = if suite::is_document(Path::new(name)) {
        suite::read_card(Path::new(name), &daemon_folder())?
    } else {
        let mut cards = nearby();
        let found = cards.named(name).map_err(|why| Exit::Usage.because(why))?;
        found.ok_or_else(|| Exit::Usage.because(Unknown::new("card", name, cards.names())))?
    };
    Ok(card::complete(&card).expect("a card that was found here extends only a shipped one"))
}

fn print_keys(keys: CardKeys) {
    print(format_args!("keys:\n  index: {}", keys.index));
    for (name, Primes { p, q, .. }) in [("ca", keys.ca), ("issuer", keys.issuer), ("icc", keys.icc)]
    {
        print(format_args!("  {name}:\n    p: {p}\n    q: {q}"));
    }
}
