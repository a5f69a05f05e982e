//! A small contactless terminal, with Entry Point and kernels 2 and 3 in EMV mode. It exists so that the
//! suite `emv-contactless` has something to run on, and shares no code with swittest's card or checks.
//! It is not fit for real payments.
//!
//! `adapter` talks to swittest. `entry_point` chooses an application, and hands it to `kernel_2` or
//! `kernel_3`, which end with an `outcome`.

#[path = "../adapter/mod.rs"]
mod adapter;
mod authentication;
mod data;
mod entry_point;
mod faults;
mod kernel_2;
mod kernel_3;
mod outcome;
mod pre_processing;
mod reader;
mod terminal;

use clap::Parser;

use crate::{
    adapter::{
        Addresses, StartPayment,
        cardholder::{Cardholder, PinEntry},
        error::Result,
        switcloud::{Outcome, State, Switcloud, Update},
    },
    faults::Fault,
    outcome::Cvm,
    terminal::Terminal,
};

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    addresses: Addresses,
    /// Behave wrongly in this way, to see whether a suite notices
    #[arg(long, value_enum)]
    fault: Option<Fault>,
}

fn main() {
    let options = Options::parse();
    adapter::run(&options.addresses, |switcloud, start| {
        pay(&options, switcloud, start)
    })
}

/// A payment that must go online ends with that request.
fn pay(options: &Options, switcloud: &Switcloud, start: &StartPayment) -> Result<()> {
    let payment = switcloud.payment(&start.payment_id)?;
    let config = switcloud.config(&payment.poi_config_id)?;
    let trd = payment.trd.as_deref().unwrap_or_default();
    let mut terminal = Terminal::new(config, trd, options.fault)?;
    let outcome = entry_point::pay(&mut terminal, &options.addresses.card)?;
    switcloud.write_signals(&payment, &hex::encode_upper(&terminal.signals))?;
    let mut update = Update {
        state: State::Completed,
        outcome_status: outcome.status,
        authorization: Some(hex::encode_upper(outcome.encode())),
        completion: None,
        pin_block: None,
    };
    let cardholder = start
        .cardholder
        .as_ref()
        .filter(|_| outcome.cvm == Some(Cvm::OnlinePin));
    match cardholder.and_then(Cardholder::first_entry) {
        // A real terminal enciphers this block.
        Some(PinEntry::Digits(pin)) => {
            update.pin_block = Some(format!("2{:X}{pin:F<14}", pin.len()))
        }
        Some(PinEntry::Cancel) => update.outcome_status = Outcome::EndApplication,
        Some(PinEntry::Bypass) | None => {}
    }
    switcloud.write(&start.payment_id, &update)?;
    Ok(())
}
