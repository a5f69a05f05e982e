//! Which checks the payments have reached, and in which circumstances. The variations that reached
//! rare ones are varied further.

use std::{collections::BTreeMap, rc::Rc};

use fastrand::Rng;
use indexmap::IndexMap;

use super::{
    symptom::{Symptom, breakdown, checks_by_books},
    variation::Variation,
};
use crate::{
    emv::{
        TvrBit,
        apdu::{CryptogramType, Instruction},
    },
    model::{CheckField, EmvCheck, TestResult},
};

/// This bounds the memory. The checks have far fewer circumstances.
const MAX_BRANCHES: usize = 10_000;
/// Of so many branches that are picked at random, the rarest is varied.
const RIVALS: usize = 3;
/// A variation with more changes is not varied further.
const MAX_PARENT_CHANGES: usize = 4;

pub struct Coverage {
    unchanged: Rc<Parent>,
    branches: IndexMap<Symptom, Branch>,
    exercised: BTreeMap<EmvCheck, Exercise>,
}

/// A check in one kind of circumstance.
struct Branch {
    /// How often it has been reached or varied.
    uses: u32,
    /// The smallest variation that has reached it.
    parent: Rc<Parent>,
}

/// What a check has expected of the terminal.
#[derive(Clone, PartialEq, Eq)]
pub enum Exercise {
    Never,
    Only(String),
    /// For a bit, these are set and clear.
    Several,
}

/// A variation, with what happened in its payment. That says which further changes can matter.
pub struct Parent {
    pub variation: Variation,
    pub commands: Vec<Instruction>,
    pub tvr: Vec<TvrBit>,
    pub went_online: bool,
    pub has_cryptogram: bool,
}

impl Parent {
    fn new(variation: &Variation, result: &TestResult) -> Self {
        let evidence = result
            .payments
            .first()
            .and_then(|one| one.evidence.as_ref());
        let trace = evidence.and_then(|evidence| evidence.trace());
        let exchanges = || trace.iter().flat_map(|trace| trace.exchanges());
        let set_bits = checks_by_books(result).filter_map(|check| match check.field {
            CheckField::Emv(EmvCheck::Tvr(bit)) if check.expected == "set" => bit,
            _ => None,
        });
        Self {
            variation: variation.clone(),
            commands: exchanges().map(|one| one.instruction).collect(),
            tvr: set_bits.collect(),
            went_online: exchanges()
                .any(|one| one.given_cryptogram_type() == Some(CryptogramType::Arqc)),
            has_cryptogram: exchanges().any(|one| one.gives_cryptogram()),
        }
    }
}

impl Coverage {
    /// Fails unless the terminal has made a whole payment with the unchanged card.
    pub fn new(unchanged: &TestResult) -> Result<Self, String> {
        let parent = Parent::new(&Variation::default(), unchanged);
        let is_judged = checks_by_books(unchanged).all(|one| one.unchecked_reason().is_none());
        let has_evidence = !unchanged.payments.is_empty() && breakdown(unchanged).is_none();
        if let Some(reason) = &unchanged.reason
            && !(is_judged && has_evidence)
        {
            return Err(format!("the unchanged card cannot be judged: {reason}"));
        }
        if !parent.commands.contains(&Instruction::GetProcessingOptions) {
            let why = "the terminal starts no transaction with the unchanged card; does the \
                       configuration list its AID?";
            return Err(why.to_owned());
        }
        Ok(Self {
            unchanged: Rc::new(parent),
            branches: IndexMap::new(),
            exercised: BTreeMap::new(),
        })
    }

    /// Returns whether any check by the books was made.
    pub fn add(&mut self, variation: &Variation, result: &TestResult) -> bool {
        let parent = Rc::new(Parent::new(variation, result));
        // A transaction that ends early would hide most further changes.
        let is_promising = parent.has_cryptogram && variation.changes.len() <= MAX_PARENT_CHANGES;
        let mut is_judged = false;
        for check in checks_by_books(result).filter(|one| one.unchecked_reason().is_none()) {
            is_judged = true;
            if let CheckField::Emv(name) = check.field {
                self.note_expected(name, &check.expected);
            }
            if is_promising {
                self.note_branch(Symptom::of_check(check), &parent);
            }
        }
        is_judged
    }

    pub fn choose_parent(&mut self, random: &mut Rng) -> Rc<Parent> {
        if self.branches.is_empty() || random.u8(..3) == 0 {
            return self.unchanged.clone();
        }
        let rivals = (0..RIVALS).map(|_| random.usize(..self.branches.len()));
        let rarest = rivals.min_by_key(|index| self.branches[*index].uses);
        let branch = &mut self.branches[rarest.expect("there are rivals")];
        branch.uses = branch.uses.saturating_add(1);
        branch.parent.clone()
    }

    /// The values of all data object lists count as one check.
    pub fn exercise(&self, check: EmvCheck) -> Exercise {
        let exercise = self.exercised.get(&check).cloned();
        exercise.unwrap_or(Exercise::Never)
    }

    fn note_expected(&mut self, check: EmvCheck, expected: &str) {
        let check = match check {
            EmvCheck::Dol(_) => EmvCheck::Dol(None),
            other => other,
        };
        let exercise = self.exercised.entry(check).or_insert(Exercise::Never);
        match exercise {
            Exercise::Never => *exercise = Exercise::Only(expected.to_owned()),
            Exercise::Only(earlier) if earlier != expected => *exercise = Exercise::Several,
            Exercise::Only(_) | Exercise::Several => {}
        }
    }

    fn note_branch(&mut self, symptom: Symptom, parent: &Rc<Parent>) {
        let has_room = self.branches.len() < MAX_BRANCHES;
        match self.branches.get_mut(&symptom) {
            Some(branch) => {
                branch.uses = branch.uses.saturating_add(1);
                if parent.variation.changes.len() < branch.parent.variation.changes.len() {
                    branch.parent = parent.clone();
                }
            }
            None if has_room => {
                let parent = parent.clone();
                self.branches.insert(symptom, Branch { uses: 1, parent });
            }
            None => {}
        }
    }
}
