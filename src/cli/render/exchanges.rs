//! A card's exchanges, decoded.

use console::style;

use super::{output::print, tlv::print_tree};
use crate::emv::apdu::{DecodedExchange, Exchange, Trace};

pub fn print_trace(trace: &Trace) {
    for (heading, tap) in trace.taps_with_headings() {
        if let Some(heading) = heading {
            print(style(heading).bold());
        }
        print_exchanges(&tap.exchanges);
    }
}

fn print_exchanges(exchanges: &[Exchange]) {
    let print_note = |note: Option<String>| {
        note.into_iter()
            .for_each(|note| print(format_args!("    ({note})")))
    };
    for exchange in exchanges {
        let DecodedExchange {
            title,
            command,
            fields,
            status,
            has_succeeded,
            elements,
            command_note,
            response_note,
        } = exchange.decoded();
        print(format_args!(
            "> {}  {}",
            style(title).bold(),
            style(command).dim()
        ));
        print_tree(&fields, 2);
        print_note(command_note);
        print(format_args!(
            "< {}",
            if has_succeeded {
                style(status).green()
            } else {
                style(status).yellow()
            }
        ));
        print_tree(&elements, 2);
        print_note(response_note);
    }
}
