//! The transactions in a trace, and the values that passed in one of them.

use indexmap::IndexMap;

use super::{Exchange, Instruction, Trace};
use crate::emv::{Tag, Tlv};

/// These belong to one cryptogram, so their values in an earlier command or response say nothing
/// about it.
const OF_ONE_CRYPTOGRAM: [Tag; 7] = [
    Tag::TVR,
    Tag::UNPREDICTABLE_NUMBER,
    Tag::RESPONSE_CODE,
    Tag::CRYPTOGRAM,
    Tag::CRYPTOGRAM_INFORMATION,
    Tag::ISSUER_APPLICATION_DATA,
    Tag::DYNAMIC_SIGNATURE,
];

/// A kernel may work these out only after GET PROCESSING OPTIONS.
const SETTLED_LATER: [Tag; 2] = [Tag::TERMINAL_CAPABILITIES, Tag::CVM_RESULTS];

/// The exchanges of one tap from a SELECT up to the next. There is at least one.
#[derive(Clone, Copy)]
pub struct Transaction<'a>(&'a [Exchange]);

/// A tag's latest values in a transaction, in hex with `*` for each masked digit.
#[derive(Default)]
pub struct WireValue {
    /// What the card gave in a response.
    pub from_card: Option<String>,
    /// What it gave for the same tag before that. The books do not say which value counts.
    pub earlier_from_card: Vec<String>,
    /// What the terminal sent, in the length that a data object list asked for.
    pub from_terminal: Option<String>,
}

impl Trace {
    fn transactions(&self) -> impl Iterator<Item = Transaction<'_>> {
        let continues = |_: &Exchange, next: &Exchange| next.instruction != Instruction::Select;
        self.taps
            .iter()
            .flat_map(move |tap| tap.exchanges.chunk_by(continues))
            .map(Transaction)
    }

    /// Returns the transaction that a terminal's result is about. That is the last one that it
    /// started. If that gave no cryptogram, the terminal may have moved on to another application,
    /// and then it is that one.
    pub fn final_transaction(&self) -> Option<Transaction<'_>> {
        let mut chosen: Option<Transaction<'_>> = None;
        for next in self.transactions() {
            let is_decided = chosen.is_some_and(|chosen| chosen.cryptograms().next().is_some());
            if next.has_started() || (next.has_application() && !is_decided) {
                chosen = Some(next);
            }
        }
        chosen
    }
}

impl<'a> Transaction<'a> {
    pub fn exchanges(self) -> &'a [Exchange] {
        self.0
    }

    /// Whether the terminal went beyond selecting and reading.
    fn has_started(self) -> bool {
        let starts = |one: &Exchange| {
            matches!(
                one.instruction,
                Instruction::GetProcessingOptions | Instruction::GenerateAc
            )
        };
        self.0.iter().any(starts)
    }

    fn has_application(self) -> bool {
        let first = &self.0[0];
        let is_directory = first.selected_directory().is_some();
        first.instruction != Instruction::Select || (first.has_succeeded() && !is_directory)
    }

    /// Returns the exchanges in which the card gave a cryptogram.
    pub fn cryptograms(self) -> impl DoubleEndedIterator<Item = &'a Exchange> {
        self.0.iter().filter(|exchange| exchange.gives_cryptogram())
    }

    /// Returns the values of the second GENERATE AC, if the card refused it.
    pub fn sent_in_refused_second_request(self) -> impl Iterator<Item = &'a Tlv> {
        let mut requests = self
            .0
            .iter()
            .filter(|one| one.instruction == Instruction::GenerateAc);
        let refused = requests.nth(1).filter(|second| !second.has_succeeded());
        let lists = refused.into_iter().flat_map(|second| &second.fields);
        lists.flat_map(|list| &list.elements)
    }

    /// Returns the values that the terminal knew when it got this cryptogram, which must be one of
    /// [`Self::cryptograms`]. Without one, it returns those of the whole transaction.
    pub fn values_at(self, cryptogram: Option<&Exchange>) -> IndexMap<Tag, WireValue> {
        use Instruction::{GenerateAc, GetProcessingOptions, ReadRecord, Select};
        let mut values = IndexMap::<Tag, WireValue>::new();
        let mut is_past_cryptogram = false;
        for exchange in self.0 {
            // In kernel 3, the records are read after the cryptogram.
            if is_past_cryptogram && exchange.instruction != ReadRecord {
                break;
            }
            if !matches!(
                exchange.instruction,
                Select | GetProcessingOptions | ReadRecord | GenerateAc
            ) {
                continue;
            }
            let is_cryptogram = cryptogram.is_some_and(|wanted| std::ptr::eq(wanted, exchange));
            let counts = |tag: Tag, value: &[u8]| {
                !tag.is_constructed()
                    && !value.is_empty()
                    && (is_cryptogram || !OF_ONE_CRYPTOGRAM.contains(&tag))
            };
            for sent in exchange.fields.iter().flat_map(|list| &list.elements) {
                let is_preliminary = exchange.instruction == GetProcessingOptions
                    && !is_cryptogram
                    && SETTLED_LATER.contains(&sent.tag);
                if counts(sent.tag, &sent.value) && !is_preliminary {
                    values.entry(sent.tag).or_default().from_terminal = Some(sent.hex());
                }
            }
            for given in exchange.elements.walk() {
                if counts(given.tag, &given.value) {
                    let value = values.entry(given.tag).or_default();
                    let earlier = value.from_card.replace(given.hex());
                    value.earlier_from_card.extend(earlier);
                }
            }
            if is_cryptogram && let Some(signed) = &exchange.signed_cryptogram {
                values.entry(Tag::CRYPTOGRAM).or_default().from_card = Some(signed.to_string());
            }
            is_past_cryptogram |= is_cryptogram;
        }
        values
    }
}
