//! The `Bench` script. A payment is judged together with the checks that follow it, so that they are
//! stored as its own.

use super::{
    Marks,
    page::{Cell, Row},
    texts,
};
use crate::{
    engine::PaymentOutcome,
    fitnesse::{
        Wiki,
        action::{Action, NO_PAYMENT},
        fixture::{BenchFixture, Fixture},
    },
    model::{self, Assertion, FieldPath, boolean},
    runs::Session,
    text::squash,
};

/// A row, and the cell that shows how it went.
struct Step<'r> {
    cell: &'r Cell,
    deed: Result<Deed, String>,
}

enum Deed {
    /// Goes on with another fixture, whose name and arguments these are.
    Start(Vec<String>),
    /// An action is true if it succeeds; the page may expect that, or the opposite, or nothing.
    SendCredentials(Option<bool>),
    Pay(Result<Box<model::Row>, String>, Option<bool>),
    Assert(Assertion),
    Show(FieldPath),
}

impl<'r> Step<'r> {
    /// `None` for a remark.
    fn read(row: &'r Row) -> Option<Self> {
        let (first, cells) = (&row.cells[0], &row.cells[..]);
        let keyword = squash(first.words());
        if keyword == "note" || first.words().is_empty() || first.words().starts_with(['#', '*']) {
            return None;
        }
        let (cell, deed) = match (keyword.as_str(), cells) {
            ("start", [_, fixture @ ..]) if !fixture.is_empty() => (first, texts(fixture).map(Deed::Start)),
            ("check" | "checknot", [_, action @ .., last]) if !action.is_empty() => {
                let expected = last.text.as_deref().map_err(String::clone);
                (last, expected.and_then(|expected| Deed::of(action, expected, keyword == "checknot")))
            }
            ("check" | "checknot", _) => {
                (first, Err("a check needs a field and the expected value".to_owned()))
            }
            ("ensure", [_, action @ ..]) => (first, Deed::of(action, "true", false)),
            ("reject", [_, action @ ..]) => (first, Deed::of(action, "false", false)),
            ("show", [_, action @ ..]) => (cells.last()?, Deed::of(action, "", false)),
            _ => (first, Deed::of(cells, "true", false)),
        };
        Some(Self { cell, deed })
    }
}

impl Deed {
    /// Cells hold a piece of the action's name and an argument in turn, or after a `;` only arguments.
    fn of(cells: &[Cell], expected: &str, negated: bool) -> Result<Self, String> {
        let (mut name, mut arguments, mut words) = (Vec::new(), Vec::new(), texts(cells)?.into_iter());
        while let Some(piece) = words.next() {
            arguments.extend(words.by_ref().take(if piece.ends_with(';') { usize::MAX } else { 1 }));
            name.push(piece);
        }
        let outcome = || {
            (!expected.is_empty()).then(|| boolean(expected).map(|outcome| outcome != negated)).transpose()
        };
        Ok(match Action::parse(&name.join(" "), &arguments)? {
            Action::SendCredentials => Self::SendCredentials(outcome()?),
            Action::Pay(payment) => Self::Pay(outcome().and(payment), outcome().unwrap_or_default()),
            Action::Read(field) if expected.is_empty() => Self::Show(field),
            Action::Read(field) => Self::Assert(Assertion { negated, ..field.expects(expected)? }),
        })
    }
}

impl Wiki {
    pub(super) async fn run_script(&mut self, rows: &[Row], marks: &mut Marks) {
        let steps: Vec<_> = rows.iter().filter_map(Step::read).collect();
        for steps in steps.chunk_by(|_, next| !matches!(next.deed, Ok(Deed::Pay(..) | Deed::Start(_)))) {
            if let Ok(Deed::Start(words)) = &steps[0].deed {
                self.fit.actor = None;
                match self.make(&words[0], words[1..].to_vec()).await {
                    Ok(Fixture::Bench(till)) => self.fit.actor = Some(till),
                    Ok(_) => return marks.exception(steps[0].cell, "a script's fixture is Bench"),
                    Err(message) => return marks.exception(steps[0].cell, &message),
                }
            }
            let Some(till) = &mut self.fit.actor else {
                return marks.exception(
                    steps[0].cell,
                    "this script has no bench; start it with |script|Bench|POI ID|",
                );
            };
            run_steps(till, &mut self.session, steps, marks).await;
        }
    }
}

/// Runs steps of which only the first may be a payment.
async fn run_steps(till: &mut BenchFixture, session: &mut Session, steps: &[Step<'_>], marks: &mut Marks) {
    let paid: Option<Result<PaymentOutcome, String>> = match &steps[0].deed {
        Ok(Deed::Pay(Ok(payment), _)) => Some(till.pay(session, with_checks(*payment.clone(), steps)).await),
        Ok(Deed::Pay(Err(message), _)) => Some(Err(message.clone())),
        _ => None,
    };
    let mut checks = paid.iter().flatten().flat_map(|paid| &paid.checks);
    for Step { cell, deed } in steps {
        match (deed, &paid) {
            (Err(message), _) | (Ok(Deed::Pay(..)), Some(Err(message))) => marks.exception(cell, message),
            (Ok(Deed::Pay(_, expected)), _) => succeeded(cell, *expected, marks),
            (Ok(Deed::SendCredentials(expected)), _) => match till.send_credentials(session).await {
                Ok(()) => succeeded(cell, *expected, marks),
                Err(message) => marks.exception(cell, &message),
            },
            // The payment's own exception speaks for its checks.
            (Ok(Deed::Start(_)), _) | (_, Some(Err(_))) => {}
            (_, None) => marks.exception(cell, NO_PAYMENT),
            (Ok(Deed::Assert(_)), _) => {
                marks.check(cell, checks.next().expect("each assertion has its check"))
            }
            (Ok(Deed::Show(field)), Some(Ok(paid))) => marks.show_field(cell, paid, *field),
        }
    }
}

fn with_checks(mut payment: model::Row, steps: &[Step<'_>]) -> model::Row {
    for step in steps {
        match &step.deed {
            Ok(Deed::Assert(assertion)) => payment.assert(assertion.clone()),
            Err(message) => payment.unjudged = Some(message.clone()),
            Ok(_) => {}
        }
    }
    payment
}

fn succeeded(cell: &Cell, expected: Option<bool>, marks: &mut Marks) {
    match expected {
        Some(true) => marks.right(cell),
        Some(false) => marks.wrong(cell, "true"),
        None => marks.show(cell, "true"),
    }
}
