//! The rules for a test or a scope that cannot be checked while a single value is parsed.

use indexmap::IndexMap;

use crate::{
    document::{KeyPath, MAX_DIAGNOSTICS, Violation},
    emv::{Hex, Tag, tlv},
    model::{
        Assertion, Capabilities, Card, CardField, CommandExpectations, CommandField, Expected,
        FieldPath, IssuerDecision, IssuerSettings, MAX_CARD_BYTES, Matcher, Scope, Test, TestCard,
        TestPayment,
    },
    text::{Unknown, plural},
};

const MAX_PAYMENTS: usize = 1_000;
const MAX_SCRIPT_BYTES: usize = 8 << 10;
const MAX_ID_BYTES: usize = 200;
/// The most tags or requirements of one test.
const MAX_NAMES: usize = 100;
pub const MAX_NAME_BYTES: usize = 1_000;

pub fn test(test: &Test, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    let (payments, cards) = (test.payments.len(), test.vcard.len());
    if !(1..=MAX_PAYMENTS).contains(&payments) {
        violations.push(at.key("payments").violation(format!(
            "a test has 1 to {MAX_PAYMENTS} payments, not {payments}"
        )));
    } else if cards > 1 && cards != payments {
        let message = format!(
            "{cards} cards for {}; give one for each, or one for all",
            plural(payments, "payment")
        );
        violations.push(at.key("vcard").violation(message));
    }
    if test.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        violations.push(
            at.key("timeout")
                .violation("no payment can finish in no time"),
        );
    }
    violations.extend(
        test.name
            .as_deref()
            .and_then(|written| name(written, at.key("name"))),
    );
    violations.extend(identity(test, at));
    violations.extend(one_kind_of_card(test.card.as_ref(), &test.vcard, at));
    for (index, data) in test.vcard.iter().enumerate() {
        violations.extend(card(data, at.key("vcard").key(index)));
    }
    for (index, one) in test.payments.iter().enumerate() {
        let at = at.key("payments").key(index);
        violations.extend(one_kind_of_card(one.card.as_ref(), &test.vcard, &at));
        violations.extend(issuer(one, test.card(index), &at));
        violations.extend(payment(one, &|tag| sends_malformed(tag, test, index), &at));
    }
    violations
}

fn identity(test: &Test, at: &KeyPath) -> Vec<Violation> {
    let is_wrong = |id: &&String| id.is_empty() || id.trim() != *id || id.len() > MAX_ID_BYTES;
    let id = test.id.as_ref().filter(is_wrong);
    let id = id.map(|_| {
        at.key("id").violation(format!(
            "an id is text of 1 to {MAX_ID_BYTES} bytes, with no space at its ends"
        ))
    });
    let mut violations = Vec::from_iter(id);
    for (key, names) in [("tags", &test.tags), ("requirements", &test.requirements)] {
        violations.extend((names.len() > MAX_NAMES).then(|| {
            at.key(key)
                .violation(format!("a test has at most {MAX_NAMES} {key}"))
        }));
        violations.extend(
            names
                .iter()
                .enumerate()
                .filter_map(|(index, one)| name(one, at.key(key).key(index))),
        );
    }
    for (key, names) in [
        ("tags", &test.tags),
        ("ics", &test.ics),
        ("ics_not", &test.ics_not),
    ] {
        let with_comma = names.iter().position(|name| name.contains(','));
        violations.extend(with_comma.map(|index| {
            at.key(key)
                .key(index)
                .violation("a name has no comma; write a list, as in [one, other]")
        }));
    }
    let both = test
        .ics_not
        .iter()
        .position(|name| Capabilities(&test.ics).has(name));
    violations.extend(both.map(|index| {
        at.key("ics_not")
            .key(index)
            .violation("this is in `ics` too, so the test would fit no terminal")
    }));
    violations
}

/// Checks a test's `ics` and `ics_not` against the capabilities that its suite lists, if it lists
/// any.
pub fn capabilities(
    listed: Option<&[String]>,
    ics: &[String],
    ics_not: &[String],
    at: &KeyPath,
) -> Vec<Violation> {
    let Some(listed) = listed.map(Capabilities) else {
        return Vec::new();
    };
    let each = [("ics", ics), ("ics_not", ics_not)]
        .into_iter()
        .flat_map(|(key, names)| {
            let unknown = move |(index, name): (_, &String)| {
                Some(at.key(key).key(index).violation(listed.check(name).err()?))
            };
            names.iter().enumerate().filter_map(unknown)
        });
    each.take(MAX_DIAGNOSTICS).collect()
}

pub fn one_kind_of_card(
    card: Option<&TestCard>,
    vcard: &[String],
    at: &KeyPath,
) -> Option<Violation> {
    (card.is_some() && !vcard.is_empty()).then(|| {
        at.key("card")
            .violation("a test has either `card` or `vcard`")
    })
}

pub fn name(name: &str, at: KeyPath) -> Option<Violation> {
    (name.trim().is_empty() || name.len() > MAX_NAME_BYTES)
        .then(|| at.violation(format!("expected text of 1 to {MAX_NAME_BYTES} bytes")))
}

pub fn card(data: &str, at: KeyPath) -> Option<Violation> {
    (data.len() > MAX_CARD_BYTES)
        .then(|| at.violation(format!("a card is at most {} KiB", MAX_CARD_BYTES >> 10)))
}

fn payment(
    payment: &TestPayment,
    sends_malformed: &dyn Fn(Tag) -> bool,
    at: &KeyPath,
) -> Vec<Violation> {
    let mut violations = Vec::new();
    match (&payment.amount, payment.currency) {
        (Some(amount), currency) => violations.extend(
            amount
                .encode(currency.unwrap_or_default())
                .err()
                .map(|error| at.key("amount").violation(error)),
        ),
        (None, Some(_)) => violations.push(
            at.key("currency")
                .violation("`currency` goes with `amount`; in `trd`, write tag 5F2A"),
        ),
        (None, None) => {}
    }
    if let Some(response) = &payment.authorization_response {
        violations.extend(length(response, 1..=4096, at.key("authorization_response")));
    }
    for (key, entries) in payment
        .expectations
        .card
        .iter()
        .flat_map(|card| [("sequence", &card.sequence), ("never", &card.never)])
    {
        let at = at.key("expectations").key("card").key(key);
        violations.extend(
            entries
                .iter()
                .enumerate()
                .flat_map(|(index, entry)| command(entry, payment, &at.key(index))),
        );
    }
    for (part, expected) in payment.expectations.parts() {
        let at = at.key("expectations").key(part);
        violations.extend(
            expected
                .assertions(part)
                .filter_map(|one| impossible(&one, payment, sends_malformed, &at)),
        );
        for (index, entry) in expected.intermediate_signals.iter().enumerate() {
            let at = at.key("intermediate_signals").key(index);
            violations.extend(
                entry
                    .assertions(part)
                    .filter_map(|one| impossible(&one, payment, sends_malformed, &at)),
            );
            if entry.assertions(part).next().is_none() {
                violations.push(at.violation("this signal expects nothing"));
            }
        }
    }
    violations
}

fn issuer(payment: &TestPayment, card: Option<&Card>, at: &KeyPath) -> Option<Violation> {
    let IssuerSettings {
        decision,
        response_code,
        arpc,
        scripts,
        ..
    } = payment.issuer()?;
    let at = if payment.issuer.is_some() {
        at.key("issuer")
    } else {
        at.key("expectations").key("issuer")
    };
    let script_bytes = serde_json::to_vec(&scripts)
        .expect("scripts are text")
        .len();
    let why = if card.is_none() {
        "the issuer needs the key of a software card; give the test a `card`"
    } else if payment.authorization_response.is_some() {
        "a payment has either `issuer` or `authorization_response`"
    } else if decision.is_some() && response_code.is_some() {
        "the issuer has either `decision` or `response_code`"
    } else if decision == Some(IssuerDecision::Unreachable)
        && (arpc.is_some() || !scripts.is_empty())
    {
        "an issuer that cannot be reached sends no `arpc` and no `scripts`"
    } else if script_bytes > MAX_SCRIPT_BYTES {
        &format!(
            "the issuer's scripts are at most {} KiB of text",
            MAX_SCRIPT_BYTES >> 10
        )
    } else {
        return None;
    };
    Some(at.violation(why))
}

/// Rejects a matcher that cannot hold. A correct terminal reports a value of the wrong length only
/// if the test sent it.
fn impossible(
    assertion: &Assertion,
    payment: &TestPayment,
    sends_malformed: &dyn Fn(Tag) -> bool,
    at: &KeyPath,
) -> Option<Violation> {
    let (field @ FieldPath::Value(_, group, tag), Expected::Patterns(matchers)) =
        (assertion.field, &assertion.expected)
    else {
        return None;
    };
    let why = matchers
        .iter()
        .find_map(|matcher| match field.check(matcher) {
            Err(_) if sends_malformed(tag) => matcher.check(Some(tag), &|_| Ok(())).err(),
            checked => checked
                .and_then(|()| is_sent(field, matcher, payment))
                .err(),
        })?;
    Some(at.key(group).key("tags").key(tag).violation(why))
}

fn is_sent(field: FieldPath, matcher: &Matcher, payment: &TestPayment) -> Result<(), String> {
    match field
        .tag()
        .filter(|tag| matcher.refers_to_trd() && !payment.sends(*tag))
    {
        Some(tag) => Err(format!("this payment's transaction data has no tag {tag}")),
        None => Ok(()),
    }
}

fn sends_malformed(tag: Tag, test: &Test, payment: usize) -> bool {
    let opaque = tlv::read(
        &test
            .vcard(payment)
            .unwrap_or_default()
            .parse::<Hex>()
            .unwrap_or_default(),
    );
    let lengths = [
        test.payments[payment]
            .trd
            .get(&tag)
            .map(|value| value.length()),
        test.card(payment)
            .and_then(|card| card.tag(tag))
            .map(<[u8]>::len),
        opaque.find(tag).map(|found| found.value.len()),
    ];
    lengths
        .into_iter()
        .flatten()
        .any(|length| tag.check_length(length).is_err())
}

/// Checks an entry of `sequence` or `never`. An entry of `never` that nothing can fit would always
/// hold.
fn command(entry: &CommandExpectations, payment: &TestPayment, at: &KeyPath) -> Vec<Violation> {
    if entry.identity().next().is_none() {
        return vec![
            at.clone()
                .violation("name a `command`, or bytes of its header: `cla`, `ins`, `p1` or `p2`"),
        ];
    }
    if let (Some(command), Some(ins)) = (entry.command, &entry.ins)
        && let Err(why) = command.check_byte(|byte| ins.matches(byte))
    {
        return vec![at.key("ins").violation(why)];
    }
    let wrong = |Assertion {
                     field: path,
                     expected,
                     ..
                 }| {
        let FieldPath::Card(CardField::Command(_, instruction, field)) = path else {
            return None;
        };
        let at = if let CommandField::Tag(tag) = field {
            at.key("tags").key(tag)
        } else {
            at.key(field)
        };
        match expected {
            _ if !field.exists_in(instruction) => Some(at.violation(match field {
                CommandField::Tag(_) => {
                    "only a command whose data follows a data object list has `tags`".to_owned()
                }
                _ => format!("only GENERATE AC has `{field}`"),
            })),
            Expected::Patterns(patterns) => patterns
                .iter()
                .find_map(|one| {
                    path.check(one)
                        .and_then(|()| is_sent(path, one, payment))
                        .err()
                })
                .map(|why| at.violation(why)),
            _ => None,
        }
    };
    entry.assertions().filter_map(wrong).collect()
}

pub fn scope(scope: &Scope, at: &KeyPath) -> Vec<Violation> {
    let mut violations = Vec::new();
    match scope {
        Scope::Emv(scope) => {
            for (key, emv) in &scope.emvs {
                let at = at.key("emvs").key(key);
                if !matches!(emv.kernel.len(), 1 | 2)
                    || !emv.kernel.bytes().all(|digit| digit.is_ascii_hexdigit())
                {
                    violations.push(
                        at.key("kernel")
                            .violation("a kernel is one or two hex digits, such as 02"),
                    );
                }
                violations.extend(length(&emv.aid, 1..=16, at.key("aid")));
                violations.extend(
                    tlv::parse(&emv.tlv)
                        .err()
                        .map(|error| at.key("tlv").violation(format!("broken TLV {error}"))),
                );
            }
            for (key, list) in &scope.emv_lists {
                violations.extend(members(
                    &list.emvs,
                    "emvs",
                    &scope.emvs,
                    &at.key("emv_lists").key(key),
                ));
            }
            let config = &scope.emv_config;
            for (key, list) in [
                ("emv_nominal_list", Some(&config.emv_nominal_list)),
                ("emv_failsafe_list", config.emv_failsafe_list.as_ref()),
            ] {
                violations.extend(list.and_then(|list| {
                    dangling(
                        list,
                        "emv_lists",
                        &scope.emv_lists,
                        at.key("emv_config").key(key),
                    )
                }));
            }
        }
        Scope::Capk(scope) => {
            for (key, capk) in &scope.capks {
                let at = at.key("capks").key(key);
                violations.extend(length(&capk.rid, 5..=5, at.key("rid")));
                violations.extend(length(&capk.index, 1..=1, at.key("index")));
                violations.extend(length(&capk.modulus, 1..=512, at.key("modulus")));
                violations.extend(length(&capk.exponent, 1..=3, at.key("exponent")));
            }
            violations.extend(members(
                &scope.capk_list.capks,
                "capks",
                &scope.capks,
                &at.key("capk_list"),
            ));
        }
        Scope::Cr(scope) => {
            for (key, cr) in &scope.crs {
                let at = at.key("crs").key(key);
                violations.extend(length(&cr.rid, 5..=5, at.key("rid")));
                violations.extend(length(&cr.index, 1..=1, at.key("index")));
                violations.extend(length(&cr.serial_number, 3..=3, at.key("serial_number")));
            }
            violations.extend(members(
                &scope.cr_list.crs,
                "crs",
                &scope.crs,
                &at.key("cr_list"),
            ));
        }
        Scope::Bin(scope) => {
            let backwards = scope
                .bins
                .iter()
                .filter(|(_, bin)| bin.min_range > bin.max_range);
            violations.extend(backwards.map(|(key, _)| {
                at.key("bins")
                    .key(key)
                    .key("min_range")
                    .violation("min_range is above max_range")
            }));
            for (key, list) in &scope.bin_lists {
                violations.extend(members(
                    &list.bins,
                    "bins",
                    &scope.bins,
                    &at.key("bin_lists").key(key),
                ));
            }
            violations.extend(members(
                &scope.bin_config.bin_lists,
                "bin_lists",
                &scope.bin_lists,
                &at.key("bin_config"),
            ));
        }
    }
    violations
}

/// Reports the members of a list that name nothing in `map`. In the document, both list and map are
/// named `key`.
fn members<T>(
    members: &[String],
    key: &str,
    map: &IndexMap<String, T>,
    at: &KeyPath,
) -> Vec<Violation> {
    members
        .iter()
        .enumerate()
        .filter_map(|(index, member)| dangling(member, key, map, at.key(key).key(index)))
        .collect()
}

fn dangling<T>(
    wanted: &str,
    key: &str,
    map: &IndexMap<String, T>,
    at: KeyPath,
) -> Option<Violation> {
    (!map.contains_key(wanted)).then(|| {
        at.violation(Unknown::new(
            &format!("entry of {key}"),
            wanted,
            map.keys().map(String::as_str),
        ))
    })
}

fn length(bytes: &Hex, allowed: std::ops::RangeInclusive<usize>, at: KeyPath) -> Option<Violation> {
    bytes
        .check_length(allowed)
        .err()
        .map(|why| at.violation(why))
}
