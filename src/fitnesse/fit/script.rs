//! The `Bench` script. A payment is judged together with the checks that follow it, so that those
//! checks are stored with that payment.

use super::{
    marks::Marks,
    page::{HtmlCell, HtmlRow, texts},
};
use crate::{
    engine::PaymentOutcome,
    fitnesse::{
        action::{Action, NO_PAYMENT},
        fixture::{BenchFixture, Fixture, Fixtures},
    },
    judge,
    model::{Assertion, FieldPath, Row, boolean},
    runs::Session,
    text::squash,
};

/// One row of a script, with the cell that will show its result.
struct ScriptRow<'r> {
    cell: &'r HtmlCell,
    kind: Result<StepKind, String>,
}

enum StepKind {
    /// Switches to another fixture, given by its name and arguments.
    Start(Vec<String>),
    SendCredentials(ExpectedResult),
    Pay(Result<Box<Row>, String>, ExpectedResult),
    Assert(Assertion),
    Show(FieldPath),
}

/// The result that the page expects of an action. An action that succeeds has the result `true`.
#[derive(Clone, Copy)]
enum ExpectedResult {
    True,
    False,
    Unstated,
}

/// Whether a row expects the value that it states or, as `check not` does, any other.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CellComparison {
    Is,
    IsNot,
}

impl<'r> ScriptRow<'r> {
    /// Returns `None` for a comment row.
    fn read(row: &'r HtmlRow) -> Option<Self> {
        let cells = &row.cells[..];
        let first = &cells[0];
        let keyword = squash(first.words());
        if keyword == "note" || first.words().is_empty() || first.words().starts_with(['#', '*']) {
            return None;
        }
        let mut cell = first;
        let kind = match (keyword.as_str(), cells) {
            ("start", [_, fixture @ ..]) if !fixture.is_empty() => {
                texts(fixture).map(StepKind::Start)
            }
            ("check" | "checknot", [_, action @ .., last]) if !action.is_empty() => {
                let comparison = if keyword == "check" {
                    CellComparison::Is
                } else {
                    CellComparison::IsNot
                };
                let expected = last.text.as_deref().map_err(String::clone);
                cell = last;
                expected.and_then(|expected| StepKind::parse(action, expected, comparison))
            }
            ("check" | "checknot", _) => {
                Err("a check needs a field and the expected value".to_owned())
            }
            ("ensure", [_, action @ ..]) => StepKind::parse(action, "true", CellComparison::Is),
            ("reject", [_, action @ ..]) => StepKind::parse(action, "false", CellComparison::Is),
            ("show", [_, action @ ..]) => {
                cell = cells.last()?;
                StepKind::parse(action, "", CellComparison::Is)
            }
            _ => StepKind::parse(cells, "true", CellComparison::Is),
        };
        Some(Self { cell, kind })
    }
}

impl StepKind {
    /// Parses an action. The cells alternate between a piece of its name and an argument, but after
    /// a piece that ends in `;` all the remaining cells are arguments.
    fn parse(
        cells: &[HtmlCell],
        expected: &str,
        comparison: CellComparison,
    ) -> Result<Self, String> {
        let mut name = Vec::new();
        let mut arguments = Vec::new();
        let mut words = texts(cells)?.into_iter();
        while let Some(piece) = words.next() {
            if piece.ends_with(';') {
                arguments.extend(words.by_ref());
            } else {
                arguments.extend(words.next());
            }
            name.push(piece);
        }
        let negated = comparison == CellComparison::IsNot;
        let result = match expected {
            "" => Ok(ExpectedResult::Unstated),
            _ => boolean(expected).map(|stated| {
                if stated != negated {
                    ExpectedResult::True
                } else {
                    ExpectedResult::False
                }
            }),
        };
        Ok(match Action::parse(&name.join(" "), &arguments)? {
            Action::SendCredentials => Self::SendCredentials(result?),
            Action::Pay(payment) => match result {
                Ok(result) => Self::Pay(payment, result),
                Err(message) => Self::Pay(Err(message), ExpectedResult::Unstated),
            },
            Action::Read(field) if expected.is_empty() => Self::Show(field),
            Action::Read(field) => Self::Assert(Assertion {
                negated,
                ..judge::assertion(field, expected)?
            }),
        })
    }
}

/// Runs a script on the `current` fixture, which a `start` row replaces.
pub async fn run(
    current: &mut Option<BenchFixture>,
    fixtures: &mut Fixtures,
    session: &mut Session,
    rows: &[HtmlRow],
    marks: &mut Marks,
) {
    let steps: Vec<_> = rows.iter().filter_map(ScriptRow::read).collect();
    let starts_group =
        |step: &ScriptRow<'_>| matches!(step.kind, Ok(StepKind::Pay(..) | StepKind::Start(_)));
    for steps in steps.chunk_by(|_, next| !starts_group(next)) {
        if let Ok(StepKind::Start(words)) = &steps[0].kind {
            *current = None;
            match fixtures
                .create(session, &words[0], words[1..].to_vec())
                .await
            {
                Ok(Fixture::Bench(fixture)) => *current = Some(fixture),
                Ok(_) => return marks.exception(steps[0].cell, "a script's fixture is Bench"),
                Err(message) => return marks.exception(steps[0].cell, &message),
            }
        }
        let Some(fixture) = current else {
            return marks.exception(
                steps[0].cell,
                "this script has no bench; start it with |script|Bench|POI ID|",
            );
        };
        run_steps(fixture, session, steps, marks).await;
    }
}

/// Runs a group of steps, of which only the first may be a payment.
async fn run_steps(
    fixture: &mut BenchFixture,
    session: &mut Session,
    steps: &[ScriptRow<'_>],
    marks: &mut Marks,
) {
    let outcome: Option<Result<PaymentOutcome, String>> = match &steps[0].kind {
        Ok(StepKind::Pay(Ok(payment), _)) => {
            let payment = with_checks(*payment.clone(), steps);
            Some(fixture.pay(session, payment).await)
        }
        Ok(StepKind::Pay(Err(message), _)) => Some(Err(message.clone())),
        _ => None,
    };
    let mut checks = outcome.iter().flatten().flat_map(|outcome| &outcome.checks);
    for ScriptRow { cell, kind } in steps {
        match (kind, &outcome) {
            (Err(message), _) | (Ok(StepKind::Pay(..)), Some(Err(message))) => {
                marks.exception(cell, message)
            }
            (Ok(StepKind::Pay(_, expected)), _) => mark_success(cell, *expected, marks),
            (Ok(StepKind::SendCredentials(expected)), _) => {
                match fixture.send_credentials(session).await {
                    Ok(()) => mark_success(cell, *expected, marks),
                    Err(message) => marks.exception(cell, &message),
                }
            }
            // A payment that failed already shows an exception, so its checks stay unmarked.
            (Ok(StepKind::Start(_)), _) | (_, Some(Err(_))) => {}
            (_, None) => marks.exception(cell, NO_PAYMENT),
            (Ok(StepKind::Assert(_)), _) => {
                marks.check(cell, checks.next().expect("each assertion has its check"))
            }
            (Ok(StepKind::Show(field)), Some(Ok(outcome))) => {
                marks.show_field(cell, outcome, *field)
            }
        }
    }
}

fn with_checks(mut payment: Row, steps: &[ScriptRow<'_>]) -> Row {
    for step in steps {
        match &step.kind {
            Ok(StepKind::Assert(assertion)) => payment.assert(assertion.clone()),
            Err(message) => payment.unjudged = Some(message.clone()),
            Ok(_) => {}
        }
    }
    payment
}

fn mark_success(cell: &HtmlCell, expected: ExpectedResult, marks: &mut Marks) {
    match expected {
        ExpectedResult::True => marks.right(cell),
        ExpectedResult::False => marks.wrong(cell, "true"),
        ExpectedResult::Unstated => marks.show(cell, "true"),
    }
}
