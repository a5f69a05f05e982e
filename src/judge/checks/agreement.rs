//! Compares what the terminal reported with what it sent to the card and received from it.

use indexmap::IndexMap;

use super::Judge;
use crate::{
    emv::{
        Hex, Tag, Tlv,
        apdu::{
            CryptogramType, DolFormat, Exchange, Instruction, Trace, TraceSource, Transaction,
            WireValue,
        },
    },
    judge::{
        compare::actual::Actual,
        facts::{known_trace::KnownTrace, no_value::NoValue},
    },
    model::{
        Agreement, Assertion, CardField, Check, CheckField, CheckResult, Expected, FieldPath,
        Group, Matcher, Occurrence, Part, Pattern,
    },
};

/// A correct terminal changes these after it has sent them.
const NEVER_COMPARED: [Tag; 2] = [Tag::TSI, Tag::DYNAMIC_NUMBER];

/// These cannot change during a transaction, so each of several reported values must agree.
pub const FIXED: [Tag; 8] = [
    Tag::AMOUNT,
    Tag::OTHER_AMOUNT,
    Tag::CURRENCY,
    Tag::DATE,
    Tag::TRANSACTION_TYPE,
    Tag::PAN,
    Tag::PAN_SEQUENCE_NUMBER,
    Tag::TRACK_2,
];

/// A value that passed between the terminal and the card.
struct OnTheWire {
    tag: Tag,
    value: Hex,
    /// Whether the terminal sent it, in the length that a data object list asked for.
    is_sized_by_card: bool,
    /// The bits that a correct terminal may set afterwards, if this is the TVR.
    later_bits: [u8; 5],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Agrees {
    No,
    /// The value was cut or padded, and the tag's format is not known.
    Perhaps,
    Yes,
}

impl Judge {
    /// Returns the value of the field `card.agrees`.
    pub(super) fn agrees(&self, known: &KnownTrace) -> Result<Actual<'_>, NoValue> {
        let Agreement { equal, objections } = &self.facts.agreement;
        let mut differences = Vec::new();
        for check in objections.iter().filter(|check| check.has_failed()) {
            let Check {
                field, expected, ..
            } = check;
            let found = check.found();
            differences.push(format!(
                "{field} is {found}, but {expected} in the exchanges"
            ));
        }
        if !differences.is_empty() {
            return Ok(Actual::Explained(false.to_string(), differences));
        }
        let unchecked_reason = objections.iter().find_map(Check::unchecked_reason);
        if let Some(reason) = known.doubt.as_ref().or(unchecked_reason) {
            return Err(NoValue::Unknowable(reason.clone()));
        }
        if *equal == 0 {
            return Err(NoValue::not_checked(
                "no tag is both in the terminal's report and in the exchanges",
            ));
        }
        Ok(Actual::Name(true.to_string()))
    }

    /// Compares the authorization with the first cryptogram of the final transaction, and the
    /// completion with its last. Masked values are left out.
    pub(in crate::judge) fn compare_with_trace(&self) -> Option<Agreement> {
        let trace = &self.facts.trace.as_ref().ok()?.trace;
        if trace.gap.is_some() {
            return None;
        }
        let mut agreement = Agreement::default();
        let Some(transaction) = trace.final_transaction() else {
            return Some(agreement);
        };
        for &part in &self.facts.written_parts {
            self.compare_part(part, trace, transaction, &mut agreement);
        }
        if let Some(why) = why_values_may_be_unread(trace, transaction) {
            agreement
                .objections
                .push(self.doubt(NoValue::not_checked(why)));
        }
        Some(agreement)
    }

    /// Compares stored evidence anew. For masked values, only the comparisons that were stored are
    /// left.
    pub(in crate::judge) fn revise_agreement(&mut self) {
        let Some(mut revised) = self.compare_with_trace() else {
            return;
        };
        let of_masked_value =
            |check: &Check| check.expected.contains('*') || check.found().contains('*');
        let stored = std::mem::take(&mut self.facts.agreement.objections);
        revised
            .objections
            .extend(stored.into_iter().filter(of_masked_value));
        self.facts.agreement = revised;
    }

    fn compare_part(
        &self,
        part: Part,
        trace: &Trace,
        transaction: Transaction<'_>,
        agreement: &mut Agreement,
    ) {
        if let Err(no_value) = self.facts.part(part).list() {
            agreement.objections.push(self.doubt(no_value));
            return;
        }
        let is_final = part == Part::Completion || self.facts.authorization_is_final();
        let cryptogram = if is_final {
            transaction.cryptograms().next_back()
        } else {
            transaction.cryptograms().next()
        };
        let mut values = transaction.values_at(cryptogram);
        if is_final {
            // If the card refused the second GENERATE AC, that command has the latest values.
            for sent in transaction.sent_in_refused_second_request() {
                values.entry(sent.tag).or_default().from_terminal = Some(sent.hex());
            }
        }
        for tag in rewritten_by_kernel_2(transaction) {
            values.shift_remove(tag);
        }
        for tag in changed_since_sent(transaction, is_final) {
            values.shift_remove(&tag);
        }
        let later_bits = later_tvr_bits(is_final, &values);
        for (tag, value) in values {
            let wires = OnTheWire::of(tag, value, later_bits).unwrap_or_default();
            let checks = wires.iter().filter_map(|wire| self.compare_tag(part, wire));
            match checks.max_by_key(Check::has_held) {
                Some(check) if check.has_held() => agreement.equal += 1,
                Some(objection) => agreement.objections.push(objection),
                None => {}
            }
        }
        if cryptogram.is_none() {
            agreement
                .objections
                .extend(self.object_to_cryptogram(part, trace));
        }
    }

    /// Returns `None` if the part has no value for the tag, or a masked one.
    fn compare_tag(&self, part: Part, wire: &OnTheWire) -> Option<Check> {
        let tag = wire.tag;
        let mut found = self
            .facts
            .part(part)
            .find(&[], &[tag], occurrence_in(part))
            .transpose()?;
        let mut expected = wire.pattern();
        let mut agrees = Agrees::No;
        if let Ok(found) = &mut found {
            if FIXED.contains(&tag) {
                let worst = found
                    .all
                    .iter()
                    .copied()
                    .min_by_key(|one| self.value_agrees(one, wire));
                found.counted = worst.unwrap_or(found.counted);
            }
            if found.counted.is_masked() {
                return None;
            }
            agrees = self.value_agrees(found.counted, wire);
            if agrees == Agrees::Yes {
                expected = Pattern::exactly(&found.counted.value);
            }
        }
        let actual = match agrees {
            Agrees::Perhaps => Err(NoValue::not_checked(format!(
                "the card asked for tag {tag} in another length, and the tag's format is not known"
            ))),
            Agrees::Yes | Agrees::No => found.map(Actual::Value),
        };
        Some(Check {
            field: CheckField::Reported(part, tag),
            expected: self.masker.value(tag, &wire.value.to_string()),
            ..self.compare(&value_is(part, tag, expected), actual)
        })
    }

    /// Values agree if they are equal. If a data object list asked for another length than the
    /// value has, they agree if it was cut or padded as EMV Book 3, section 5.4, says.
    fn value_agrees(&self, reported: &Tlv, wire: &OnTheWire) -> Agrees {
        let sent = wire.pattern();
        if sent.matches(&reported.value) {
            return Agrees::Yes;
        }
        if !wire.is_sized_by_card {
            return Agrees::No;
        }
        // A terminal sends zeros for a value that it does not have.
        if reported.value.is_empty() {
            return if wire.value.iter().all(|byte| *byte == 0) {
                Agrees::Yes
            } else {
                Agrees::No
            };
        }
        let fits_as =
            |format: DolFormat| sent.matches(&format.resize(&reported.value, wire.value.len()));
        if !self.has_its_own_length(reported) {
            Agrees::No
        } else if fits_as(DolFormat::of(wire.tag)) {
            Agrees::Yes
        } else if !wire.tag.is_known()
            && (fits_as(DolFormat::Numeric) || fits_as(DolFormat::CompressedNumeric))
        {
            Agrees::Perhaps
        } else {
            Agrees::No
        }
    }

    /// Whether the tag can have this length, or the test itself gave the terminal this value.
    fn has_its_own_length(&self, reported: &Tlv) -> bool {
        let sent_trd = self.facts.sent_trd.list().ok();
        let given = sent_trd.and_then(|trd| trd.find(reported.tag));
        match given {
            Some(given) if given.value.len() == reported.value.len() => true,
            _ => reported.tag.check_length(reported.value.len()).is_ok(),
        }
    }

    /// Objects to a cryptogram in a part, given that the final transaction has none.
    fn object_to_cryptogram(&self, part: Part, trace: &Trace) -> Option<Check> {
        let source = self.facts.part(part);
        let found = source.find(&[], &[Tag::CRYPTOGRAM], occurrence_in(part));
        let reported = found.ok()??.counted;
        let digits = Some(reported.hex());
        if trace.exchanges().any(|one| one.cryptogram() == digits) {
            let field = CheckField::Reported(part, Tag::CRYPTOGRAM);
            let expected = "that is from an abandoned transaction";
            return Some(Check {
                actual: digits,
                ..Check::new(field, expected, CheckResult::Failed(None))
            });
        }
        let is_placeholder = reported.value.iter().all(|byte| *byte == 0);
        if is_placeholder {
            return None;
        }
        Some(self.doubt(NoValue::not_checked(format!(
            "the {part} has a cryptogram, and the exchanges of the last transaction show none"
        ))))
    }

    /// Returns an objection that keeps the agreement from holding, and does not make it fail.
    fn doubt(&self, no_value: NoValue) -> Check {
        let unknowable = match no_value {
            NoValue::NotReported(why) => NoValue::not_checked(why),
            unknowable => unknowable,
        };
        let agrees = FieldPath::Card(CardField::Agrees).is(Expected::Names(vec![true.to_string()]));
        self.compare(&agrees, Err(unknowable))
    }
}

impl OnTheWire {
    /// Returns each value that the tag's source gave, with the latest last. Returns `None` if the tag
    /// is not to be compared or is masked.
    fn of(tag: Tag, wire: WireValue, later_bits: [u8; 5]) -> Option<Vec<Self>> {
        if NEVER_COMPARED.contains(&tag) {
            return None;
        }
        let from_card = wire.from_card.filter(|_| !tag.is_from_terminal());
        let is_sized_by_card = from_card.is_none();
        let values = match from_card {
            Some(latest) => [wire.earlier_from_card, vec![latest]].concat(),
            None => vec![wire.from_terminal?],
        };
        let read = |digits: &String| {
            Some(Self {
                tag,
                value: digits.parse().ok()?,
                is_sized_by_card,
                later_bits,
            })
        };
        values.iter().map(read).collect()
    }

    fn pattern(&self) -> Pattern {
        let mut mask = vec![0xFF; self.value.len()];
        if self.tag == Tag::TVR {
            for (index, (sent, later)) in self.value.iter().zip(self.later_bits).enumerate() {
                mask[index] = !later | sent;
            }
        }
        // Kernel 3 puts its own technology into the last digit of the form factor indicator.
        if self.tag == Tag::FORM_FACTOR
            && let [_, _, _, last] = &mut mask[..]
        {
            *last = 0xF0;
        }
        Pattern::under_mask(&self.value, &mask)
    }
}

/// Returns the tracks into which kernel 2 writes its own data, in mag-stripe mode and after the
/// exchange for relay resistance.
fn rewritten_by_kernel_2(transaction: Transaction<'_>) -> &'static [Tag] {
    const MAG_STRIPE_TRACKS: &[Tag] = &[Tag::new(0x56), Tag::new(0x9F6B)];
    for exchange in transaction.exchanges() {
        match exchange.instruction {
            Instruction::ComputeCryptographicChecksum => return MAG_STRIPE_TRACKS,
            Instruction::ExchangeRelayResistanceData => return &[Tag::TRACK_2],
            _ => {}
        }
    }
    &[]
}

/// Returns the TVR if the part's own GENERATE AC was not sent or does not have it, and the response
/// code unless that command has the issuer's. The terminal's own code follows the card's answer.
fn changed_since_sent(transaction: Transaction<'_>, is_final: bool) -> Vec<Tag> {
    let mut requests = transaction.exchanges().iter();
    let first = requests.find(|one| one.instruction == Instruction::GenerateAc);
    let second = requests.rfind(|one| is_final && one.instruction == Instruction::GenerateAc);
    let Some(Ok(sent)) = second.or(first).map(|request| &request.fields) else {
        return Vec::new();
    };
    let mut exchanges = transaction.exchanges().iter();
    let has_cdol_2 = exchanges.any(|one| one.elements.find(Tag::CDOL_2).is_some());
    let went_online = first.and_then(Exchange::given_cryptogram_type) == Some(CryptogramType::Arqc);
    let lacks_second = is_final && second.is_none() && went_online && has_cdol_2;
    let mut changed = Vec::new();
    if sent.find(Tag::TVR).is_none() || lacks_second {
        changed.push(Tag::TVR);
    }
    let code = sent.find(Tag::RESPONSE_CODE).filter(|_| second.is_some());
    if code.is_none_or(|code| matches!(code.value.first(), Some(b'Y' | b'Z'))) {
        changed.push(Tag::RESPONSE_CODE);
    }
    changed
}

/// Returns the bits of the TVR that a terminal can set after GENERATE AC. With a card that has CDA,
/// those are "CDA failed" and "ICC data missing", since it may recover the keys only then. In the end
/// there is also "script processing failed after final GENERATE AC".
fn later_tvr_bits(is_final: bool, values: &IndexMap<Tag, WireValue>) -> [u8; 5] {
    let aip = values
        .get(&Tag::AIP)
        .and_then(|aip| aip.from_card.as_ref()?.parse::<Hex>().ok());
    let may_have_cda = aip.is_none_or(|aip| aip.first().is_none_or(|first| first & 0x01 != 0));
    let of_cda = if may_have_cda { 0x24 } else { 0 };
    let of_script = if is_final { 0x10 } else { 0 };
    [of_cda, 0, 0, 0, of_script]
}

fn occurrence_in(part: Part) -> Occurrence {
    if part == Part::Completion {
        Occurrence::Last
    } else {
        Occurrence::First
    }
}

fn value_is(part: Part, tag: Tag, pattern: Pattern) -> Assertion {
    FieldPath::Value(part, Group::TransactionData, tag)
        .is(Expected::Patterns(vec![Matcher::Pattern(pattern)]))
}

/// Returns why the transaction may have had values that the trace does not show. The report might
/// differ from those.
fn why_values_may_be_unread(trace: &Trace, transaction: Transaction<'_>) -> Option<String> {
    if trace.exchanges().any(Exchange::is_unintelligible) {
        return Some("the exchanges have bytes that may be any command".to_owned());
    }
    for exchange in transaction.exchanges() {
        if !exchange.answers_in_tlv() {
            continue;
        }
        let name = exchange.instruction;
        let is_left_out = exchange.response.is_none() && trace.source == TraceSource::Terminal;
        if is_left_out || exchange.has_broken_status() || exchange.elements.error().is_some() {
            return Some(format!("the response to a {name} cannot be read"));
        }
        let has_dol = matches!(
            name,
            Instruction::GetProcessingOptions | Instruction::GenerateAc
        );
        if let Err(why) = &exchange.fields
            && has_dol
            && exchange.has_succeeded()
        {
            return Some(format!(
                "what the card was sent in {name} is not known: {why}"
            ));
        }
    }
    None
}
