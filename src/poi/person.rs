//! Tells a person at the terminal what to do, and asks what the terminal showed.

use std::io::{self, BufRead, Write};

use tokio::sync::mpsc;

use super::order::PaymentOrder;
use crate::{
    device::PaymentWrite,
    emv::{Tag, outcome::OutcomeStatus},
    text::{join, printable, squash},
};

const QUESTION: &str = "What did the terminal show? \
    [a]pproved, [d]eclined, [e]nded without a decision, [t]ry another interface, [u]nknown: ";
const ANSWERS: [(&str, Option<OutcomeStatus>); 5] = [
    ("approved", Some(OutcomeStatus::Approved)),
    ("declined", Some(OutcomeStatus::Declined)),
    ("ended", Some(OutcomeStatus::EndApplication)),
    (
        "tryanotherinterface",
        Some(OutcomeStatus::TryAnotherInterface),
    ),
    ("unknown", None),
];
/// So many lines wait to be read. Further ones wait in the terminal.
const WAITING_LINES: usize = 64;

pub struct Person {
    lines: mpsc::Receiver<String>,
    /// Whether the last payment ended without an answer. One that is typed later is not for the next.
    is_unanswered: bool,
}

impl Person {
    pub fn at_standard_input() -> Self {
        let (typed, lines) = mpsc::channel(WAITING_LINES);
        std::thread::spawn(move || {
            for line in io::stdin().lock().lines().map_while(Result::ok) {
                _ = typed.blocking_send(line);
            }
        });
        Self {
            lines,
            is_unanswered: false,
        }
    }

    pub(super) async fn ask(&mut self, order: &PaymentOrder<'_>) -> Result<PaymentWrite, String> {
        if std::mem::replace(&mut self.is_unanswered, true) {
            while self.lines.try_recv().is_ok() {}
            say("\nThat payment's time is over. Cancel it on the terminal.\n");
        }
        say(&format!("\n{}\n", join(instructions(order), "\n")));
        loop {
            say(QUESTION);
            let line = self.lines.recv().await;
            let word = squash(&line.ok_or("nobody can answer, since standard input has ended")?);
            let is_meant = |(answer, _): &(&str, _)| answer.starts_with(&word) && !word.is_empty();
            if let Some((_, outcome_status)) = ANSWERS.into_iter().find(is_meant) {
                self.is_unanswered = false;
                return Ok(PaymentWrite {
                    outcome_status,
                    ..PaymentWrite::default()
                });
            }
        }
    }
}

fn instructions(order: &PaymentOrder<'_>) -> Vec<String> {
    let kind = order.transaction_type().unwrap_or_default();
    let name = hex::decode(&kind)
        .ok()
        .and_then(|code| Tag::TRANSACTION_TYPE.meaning(&code));
    let amount = order.amount_in_words(Tag::AMOUNT);
    let mut lines = vec![format!(
        "Start a payment ({}) of {}, and present the card.",
        name.unwrap_or(format!("type {kind}")),
        amount.as_deref().unwrap_or("no amount")
    )];
    if let Some(cashback) = order.amount_in_words(Tag::OTHER_AMOUNT) {
        lines.push(format!("Of that, {cashback} is cashback."));
    }
    lines.push(match order.cardholder {
        Some(cardholder) => cardholder.in_words(ToString::to_string),
        None => "If the terminal asks for a PIN, enter 1234.".to_owned(),
    });
    lines.extend(order.prompt.map(|prompt| printable(prompt).into_owned()));
    lines
}

fn say(text: &str) {
    let mut stdout = io::stdout();
    _ = stdout.write_all(text.as_bytes());
    _ = stdout.flush();
}
