//! Reads a whole card as a terminal would, to show it to the user.

use super::{
    ResolvedCard, SignedCard, SoftwareCard, records::RecordAddress, selection::DIRECTORY_SFI,
};
use crate::emv::{
    Hex, Interface, Tag,
    apdu::{Dol, RawExchange, RawTrace, StatusWord, Trace, TraceSource},
    tlv,
};

/// Selects the directory and each application, and reads its records. A value that the card asks
/// for is sent as zeros. The card's rules and T=0 are left out, since they would hide its data.
pub fn read_whole(card: &ResolvedCard) -> Result<Trace, String> {
    let signed = SignedCard::new(card.clone())?;
    let mut reader = RecordingReader {
        card: SoftwareCard::new(&signed, None, card.seed().unwrap_or(0)),
        trace: RawTrace::default(),
    };
    let has_directory = reader.select(card.interface().directory_name());
    if has_directory && card.interface() == Interface::Contact {
        for number in 1..=signed.layouts.len() as u8 {
            reader.read_record(RecordAddress {
                sfi: DIRECTORY_SFI,
                number,
            });
        }
    }
    for layout in &signed.layouts {
        reader.select(layout.aid());
        let pdol = layout.application.tag(Tag::PDOL).and_then(Dol::parse);
        reader.get_processing_options(&pdol.unwrap_or_default());
        for address in layout.records.keys() {
            reader.read_record(*address);
        }
    }
    Ok(reader.trace.read(TraceSource::Probe))
}

struct RecordingReader {
    card: SoftwareCard,
    trace: RawTrace,
}

impl RecordingReader {
    /// Returns whether the card has a file of this name.
    fn select(&mut self, name: &[u8]) -> bool {
        self.send([0x00, 0xA4, 0x04, 0x00], name)
    }

    fn get_processing_options(&mut self, pdol: &Dol) {
        let data = tlv::encode([(Tag::COMMAND_TEMPLATE, vec![0; pdol.length()])]);
        self.send([0x80, 0xA8, 0, 0], &data);
    }

    fn read_record(&mut self, address: RecordAddress) {
        self.send([0x00, 0xB2, address.number, address.sfi << 3 | 0x04], &[]);
    }

    /// Returns whether the command succeeded.
    fn send(&mut self, header: [u8; 4], data: &[u8]) -> bool {
        let mut command = header.to_vec();
        if !data.is_empty() {
            command.push(data.len() as u8);
            command.extend(data);
        }
        command.push(0);
        let response = self.card.transmit_plainly(&command).response;
        let has_succeeded = response
            .as_ref()
            .is_some_and(|response| response.ends_with(&StatusWord::SUCCESS.0));
        self.trace.push(RawExchange {
            command: Hex(command),
            response: response.map(Hex),
            ..RawExchange::default()
        });
        has_succeeded
    }
}
