//! Varies a card and its payment until the terminal breaks a rule, and shrinks each such payment to
//! the changes that matter. No I/O: tests go out in batches, and their results come back in.
//!
//! A `Variation` is a few `TestChange`s to the `StartingPoint`. `draw` makes changes, `coverage` chooses
//! the variation to add them to, `symptom` tells one fault from another, and `shrinking` takes changes
//! away again.

mod coverage;
mod draw;
mod finding;
mod shrinking;
mod start;
mod symptom;
mod variation;

use std::{
    collections::{BTreeMap, HashSet},
    mem::take,
};

use fastrand::Rng;

pub use coverage::Exercise;
pub use finding::Finding;
pub use start::StartingPoint;
pub use symptom::Wrong;

use crate::model::{EmvCheck, ReasonCode, Test, TestResult, Verdict, Waiver};
use coverage::Coverage;
use finding::Confirmation;
use shrinking::{Shrinking, ShrinkingStep};
use symptom::{Sighting, Symptom};
use variation::Variation;

/// So many new variations are tried before their results guide the next ones.
const BATCH: usize = 100;
/// The search ends when it has met so many different faults.
const MAX_SYMPTOMS: usize = 1000;

pub struct Explorer {
    start: StartingPoint,
    waivers: Vec<Waiver>,
    random: Rng,
    wanted_payments: usize,
    pub tally: PaymentTally,
    coverage: Coverage,
    /// The symptoms that have been met, and those of them that a finding has.
    met: HashSet<Symptom>,
    reported: HashSet<Symptom>,
    shrinking: Vec<Shrinking>,
    /// The new variations in the batch that is under way. They follow those of `shrinking`.
    drawn: Vec<Variation>,
}

#[derive(Default)]
pub struct PaymentTally {
    pub all: usize,
    pub for_shrinking: usize,
    /// Those that were NOT RUN, or of which no check by the books could be made.
    pub not_judged: usize,
}

impl Explorer {
    /// `unchanged` is the result of the starting point's own test. An error says why nothing can be
    /// learnt from variations of it.
    pub fn new(
        start: StartingPoint,
        unchanged: TestResult,
        waivers: Vec<Waiver>,
        seed: u32,
        wanted_payments: usize,
    ) -> Result<Self, String> {
        if !Variation::default().is_possible(&start) {
            return Err("the card cannot be varied without its secrets; give it as a file".into());
        }
        let mut explorer = Self {
            coverage: Coverage::new(&unchanged)?,
            start,
            waivers,
            random: Rng::with_seed(seed.into()),
            wanted_payments,
            tally: PaymentTally::default(),
            met: HashSet::new(),
            reported: HashSet::new(),
            shrinking: Vec::new(),
            drawn: vec![Variation::default()],
        };
        explorer.learn(BTreeMap::from([(0, unchanged)]));
        Ok(explorer)
    }

    /// Returns no tests when the search is over. What has been met is shrunk even beyond the wanted
    /// number of payments.
    pub fn next_batch(&mut self) -> Vec<Test> {
        let mut variations = Vec::from_iter(self.shrinking.iter().flat_map(Shrinking::trials));
        let planned = self.tally.all + variations.len();
        let room = self.wanted_payments.saturating_sub(planned).min(BATCH);
        while self.drawn.len() < room && self.met.len() < MAX_SYMPTOMS {
            let parent = self.coverage.choose_parent(&mut self.random);
            let variation = draw::vary(&parent, &self.start, &mut self.random);
            self.drawn.push(variation);
        }
        variations.extend(self.drawn.iter().cloned());
        variations.iter().map(|one| one.test(&self.start)).collect()
    }

    /// Takes the results of the batch, by their index. Some are missing if its run was cut short.
    pub fn learn(&mut self, mut results: BTreeMap<usize, TestResult>) -> Vec<Finding> {
        results.retain(|_, result| !was_prevented(result));
        self.tally.all += results.len();
        let mut in_order = (0..).map(|index| results.remove(&index));
        let mut findings = Vec::new();
        for shrinking in take(&mut self.shrinking) {
            let own = Vec::from_iter(in_order.by_ref().take(shrinking.trials().len()));
            self.tally.for_shrinking += own.iter().flatten().count();
            findings.extend(self.shrink(shrinking, own));
        }
        let mut tried = Vec::from_iter(take(&mut self.drawn).into_iter().zip(in_order));
        // A symptom is shrunk from the smallest variation that shows it.
        tried.sort_by_key(|(variation, _)| variation.changes.len());
        for (variation, result) in tried {
            if let Some(result) = result {
                self.examine(variation, &result);
            }
        }
        self.shrinking
            .retain(|one| !self.reported.contains(&one.sighting.symptom));
        findings
    }

    /// Returns what has been met and is not yet confirmed, when the search is cut short.
    pub fn give_up(&mut self) -> Vec<Finding> {
        let unfinished = take(&mut self.shrinking).into_iter();
        unfinished
            .filter_map(|one| {
                self.report(&one.variation, vec![one.sighting], Confirmation::NotTried)
            })
            .collect()
    }

    /// Returns every check that a payment with this card can have, with what it has expected.
    pub fn exercises(&self) -> Vec<(EmvCheck, Exercise)> {
        let checks = EmvCheck::all_for(self.start.card.interface()).into_iter();
        checks
            .map(|check| (check, self.coverage.exercise(check)))
            .collect()
    }

    fn examine(&mut self, variation: Variation, result: &TestResult) {
        if !self.coverage.add(&variation, result) {
            self.tally.not_judged += 1;
        }
        for sighting in Sighting::all_in(result, &self.waivers) {
            if self.met.insert(sighting.symptom.clone()) {
                let shrinking = Shrinking::new(variation.clone(), sighting, &self.start);
                self.shrinking.push(shrinking);
            }
        }
    }

    fn shrink(&mut self, one: Shrinking, results: Vec<Option<TestResult>>) -> Option<Finding> {
        let Some(results) = results.into_iter().collect::<Option<Vec<_>>>() else {
            self.shrinking.push(one);
            return None;
        };
        let sightings = results
            .iter()
            .map(|result| Sighting::all_in(result, &self.waivers));
        match one.step(sightings.collect(), &self.start) {
            ShrinkingStep::Smaller(smaller) => {
                self.shrinking.push(smaller);
                None
            }
            ShrinkingStep::Smallest(sightings) => {
                self.report(&one.variation, sightings, Confirmation::Repeated)
            }
            ShrinkingStep::NotRepeated => self.report(
                &one.variation,
                vec![one.sighting],
                Confirmation::NotRepeated,
            ),
        }
    }

    /// Returns `None` if another finding has the first of the sightings.
    fn report(
        &mut self,
        variation: &Variation,
        mut sightings: Vec<Sighting>,
        confirmation: Confirmation,
    ) -> Option<Finding> {
        if self.reported.contains(&sightings[0].symptom) {
            return None;
        }
        sightings.retain(|one| self.reported.insert(one.symptom.clone()));
        self.met
            .extend(sightings.iter().map(|one| one.symptom.clone()));
        let wrongs = sightings.into_iter().map(|one| one.wrong).collect();
        let test = variation.test(&self.start);
        Some(Finding::new(test, wrongs, confirmation))
    }
}

/// Whether something other than the test or the terminal kept the payment from being made. The search
/// cannot go on after that.
pub fn was_prevented(result: &TestResult) -> bool {
    use ReasonCode::*;
    let code = result.reason.as_ref().map(|reason| reason.code);
    match (result.verdict, code) {
        (_, Some(NotApplicable | Unsupported)) => false,
        (Some(Verdict::NotRun), _) => true,
        (_, code) => matches!(
            code,
            Some(Cancelled | Interrupted | BenchUnavailable | CredentialsRefused)
        ),
    }
}

#[cfg(test)]
mod tests;
