//! Reads a whole card as a terminal would, to show it to the user.

use super::{SoftwareCard, selection::directory_name};
use crate::{
    emv::{
        Hex, Tag,
        apdu::{Dol, RawExchange, RawTrace, StatusWord, Trace, TraceSource},
        tlv,
    },
    model::{Card, Interface},
};

/// Selects the directory and each application, and reads its records. A value that the card asks
/// for is sent as zeros. The card's rules and T=0 are left out, since they would hide its data.
pub fn read_whole(card: &Card) -> Result<Trace, String> {
    let mut plain = Card {
        rules: Vec::new(),
        t0: None,
        ..card.clone()
    };
    plain
        .applications
        .iter_mut()
        .flatten()
        .for_each(|entry| entry.rules.clear());
    let mut reader = Reader {
        card: SoftwareCard::new(&plain, None, card.seed.unwrap_or(0))?,
        trace: RawTrace::default(),
    };
    let interface = card.interface.unwrap_or(Interface::Contact);
    if reader.select(directory_name(interface)).is_some() && interface == Interface::Contact {
        (1..=reader.card.applications.all.len() as u8)
            .for_each(|number| reader.read_record(1, number));
    }
    for index in 0..reader.card.applications.all.len() {
        let layout = &reader.card.applications.all[index].layout;
        let (aid, records) = (
            layout.aid().to_vec(),
            Vec::from_iter(layout.records.keys().copied()),
        );
        let pdol = layout
            .card
            .tag(Tag::PDOL)
            .and_then(Dol::parse)
            .unwrap_or_default();
        reader.select(&aid);
        reader.send(
            [0x80, 0xA8, 0, 0],
            &tlv::encode([(Tag::COMMAND_TEMPLATE, vec![0; pdol.length()])]),
        );
        records
            .into_iter()
            .for_each(|(sfi, number)| reader.read_record(sfi, number));
    }
    Ok(reader.trace.read(TraceSource::Probe))
}

struct Reader {
    card: SoftwareCard,
    trace: RawTrace,
}

impl Reader {
    fn select(&mut self, name: &[u8]) -> Option<()> {
        self.send([0x00, 0xA4, 0x04, 0x00], name)
    }

    fn read_record(&mut self, sfi: u8, number: u8) {
        self.send([0x00, 0xB2, number, sfi << 3 | 0x04], &[]);
    }

    /// Returns `None` if the command fails.
    fn send(&mut self, header: [u8; 4], data: &[u8]) -> Option<()> {
        let lc = if data.is_empty() {
            Vec::new()
        } else {
            vec![data.len() as u8]
        };
        let command = Hex([&header[..], &lc, data, &[0]].concat());
        let response = self.card.transmit(&command).response.map(Hex);
        let has_succeeded = response
            .as_ref()
            .is_some_and(|response| response.ends_with(&StatusWord::SUCCESS.0));
        self.trace.push(RawExchange {
            command,
            response,
            ..RawExchange::default()
        });
        has_succeeded.then_some(())
    }
}
