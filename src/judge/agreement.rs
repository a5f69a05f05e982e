//! Compares what the terminal reported with what it sent to the card and received from it.

use indexmap::IndexMap;

use super::{Judge, NoValue, matcher::Actual};
use crate::{
    emv::{
        Tag,
        apdu::{Exchange, Instruction},
    },
    model::{
        Agreement, CardField, Check, CheckResult, Expected, FieldPath, Group, Matcher, Occurrence, Part,
        Pattern,
    },
};

/// A correct terminal changes these after it has sent them.
const NEVER_COMPARED: [Tag; 2] = [Tag::TSI, Tag::DYNAMIC_NUMBER];

/// These belong to one cryptogram, so their values in an earlier command or response say nothing about it.
const OF_ONE_CRYPTOGRAM: [Tag; 7] = [
    Tag::TVR,
    Tag::UNPREDICTABLE_NUMBER,
    Tag::RESPONSE_CODE,
    Tag::CRYPTOGRAM,
    Tag::CRYPTOGRAM_INFORMATION,
    Tag::ISSUER_APPLICATION_DATA,
    Tag::DYNAMIC_SIGNATURE,
];

/// These cannot change during a payment, so each of several reported values must agree.
const FIXED: [Tag; 5] = [Tag::AMOUNT, Tag::new(0x9F03), Tag::CURRENCY, Tag::DATE, Tag::TRANSACTION_TYPE];

/// The bits of the TVR that a terminal can set only after GENERATE AC: "CDA failed", and in the completion also
/// "script processing failed after final GENERATE AC".
fn later_bits(part: Part) -> [u8; 5] {
    [0x04, 0, 0, 0, if part == Part::Completion { 0x10 } else { 0 }]
}

impl Judge {
    /// Compares the authorization with the first cryptogram's exchanges, and the completion with the last one's.
    pub(super) fn compare_with_exchanges(&self) -> Option<Agreement> {
        let exchanges = self.exchanges.as_deref().ok()?;
        let mut agreement = Agreement::default();
        for (part, occurrence) in
            [(Part::Authorization, Occurrence::First), (Part::Completion, Occurrence::Last)]
        {
            for (tag, value) in on_the_wire(exchanges, occurrence) {
                match self.compare_tag(part, occurrence, tag, value) {
                    Some(Check { result: CheckResult::Held, .. }) => agreement.equal += 1,
                    objection => agreement.objections.extend(objection),
                }
            }
        }
        let asked = exchanges.iter().filter(|one| gives_cryptogram(one));
        agreement.objections.extend(asked.filter_map(|one| one.fields.as_ref().err()).take(1).map(|why| {
            let unknown = NoValue::not_checked(format!(
                "what the card was sent for its cryptogram is not known: {why}"
            ));
            self.compare(
                &FieldPath::Card(CardField::Agrees).is(Expected::Names(vec![true.to_string()])),
                Err(unknown),
            )
        }));
        Some(agreement)
    }

    /// Returns `None` if the part has no value for the tag.
    fn compare_tag(&self, part: Part, occurrence: Occurrence, tag: Tag, sent: &[u8]) -> Option<Check> {
        let source = Some(self.part(part)).filter(|source| source.list.is_ok())?;
        let mut found = source.find(&[], &[tag], occurrence).transpose()?;
        if let Ok(found) = &mut found
            && FIXED.contains(&tag)
        {
            found.counted =
                found.all.iter().copied().find(|one| !is_resized(&one.value, sent)).unwrap_or(found.counted);
        }
        let reported = found.as_ref().map_or(sent, |found| &found.counted.value);
        if reported.is_empty() {
            return None;
        }
        let expected = match tag {
            Tag::TVR if sent.len() == 5 => Pattern::under_mask(
                sent,
                &Vec::from_iter(later_bits(part).iter().zip(sent).map(|(later, sent)| !later | sent)),
            ),
            _ if is_resized(reported, sent) => Pattern::exactly(reported),
            _ => Pattern::exactly(sent),
        };
        let assertion = FieldPath::Value(part, Group::TransactionData, tag)
            .is(Expected::Patterns(vec![Matcher::Pattern(expected)]));
        Some(Check {
            field: format!("{part}.{tag}"),
            expected: self.masker.value(tag, &hex::encode_upper(sent)),
            ..self.compare(&assertion, found.map(Actual::Value))
        })
    }
}

/// Returns the tags of the transaction that led to the first or the last cryptogram, each with its latest value.
pub fn on_the_wire(exchanges: &[Exchange], occurrence: Occurrence) -> IndexMap<Tag, &[u8]> {
    use Instruction::{GenerateAc, GetProcessingOptions, ReadRecord, Select};
    let position = |is_wanted: &dyn Fn(&Exchange) -> bool| match occurrence {
        Occurrence::First => exchanges.iter().position(is_wanted),
        Occurrence::Last => exchanges.iter().rposition(is_wanted),
    };
    let anchor = position(&gives_cryptogram);
    // In kernel 3, the records are read after the cryptogram.
    let records_after =
        |at: usize| exchanges[at + 1..].iter().take_while(|one| one.instruction == ReadRecord).count();
    let end = anchor.map_or(exchanges.len(), |at| at + 1 + records_after(at));
    let start = exchanges[..end].iter().rposition(|one| one.instruction == Select).unwrap_or(0);

    let mut tags = IndexMap::new();
    for (exchange, at) in exchanges[start..end].iter().zip(start..) {
        if matches!(exchange.instruction, Select | GetProcessingOptions | ReadRecord | GenerateAc) {
            let elements = exchange
                .lists()
                .flat_map(|list| list.walk())
                .map(|element| (element.tag, &element.value[..]));
            let signed =
                exchange.signed_cryptogram.iter().map(|cryptogram| (Tag::CRYPTOGRAM, &cryptogram[..]));
            let counts = |tag: &Tag| Some(at) == anchor || !OF_ONE_CRYPTOGRAM.contains(tag);
            tags.extend(elements.chain(signed).filter(|(tag, value)| counts(tag) && !value.is_empty()));
        }
    }
    tags.retain(|tag, _| !tag.is_constructed() && !NEVER_COMPARED.contains(tag));
    tags
}

/// In kernel 3, the cryptogram comes with GET PROCESSING OPTIONS.
fn gives_cryptogram(exchange: &Exchange) -> bool {
    match exchange.instruction {
        Instruction::GetProcessingOptions => exchange.elements.find(Tag::CRYPTOGRAM).is_some(),
        instruction => instruction == Instruction::GenerateAc && exchange.has_succeeded(),
    }
}

/// Whether `sent` is `reported`, cut or padded to another length as a data object list may demand.
fn is_resized(reported: &[u8], sent: &[u8]) -> bool {
    let is_padding = |bytes: &[u8]| bytes.iter().all(|byte| matches!(byte, 0x00 | 0xFF));
    let is_padded = sent.strip_prefix(reported).or(sent.strip_suffix(reported)).is_some_and(is_padding);
    is_padded || reported.starts_with(sent) || reported.ends_with(sent)
}
