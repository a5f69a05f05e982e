//! Which application the terminal starts a transaction with: Book B, 3.3.3.
//!
//! A SELECT that starts no transaction is never wrong, since a reader may look for applications of
//! its own.

use super::{
    candidates::{Combination, combinations},
    kernel_run::{KernelRun, is_surely_received},
};
use crate::{
    emv::{
        ContactlessKernel, Interface, Scheme, Tag,
        apdu::{Dol, Instruction},
    },
    judge::books::{
        clause::{Clause, Requirement},
        commands::SentCommand,
        fci::Fci,
        findings::Findings,
        payment::starts_transaction,
        transaction::PaymentView,
    },
    model::{Emv, EmvCheck, TechnologyType},
    text::join,
};

pub struct CombinationSelection<'a> {
    view: PaymentView<'a>,
    listed: Vec<&'a Emv>,
    candidates: Candidates<'a>,
    /// Why the terminal must now select a candidate, if one is left.
    must_go_on: Option<Requirement>,
    has_started_transaction: bool,
}

enum Candidates<'a> {
    /// The terminal has not selected the PPSE in this tap.
    NotRead,
    Unknown(&'static str),
    /// Those that the terminal has not removed.
    Left(Vec<Combination<'a>>),
}

impl<'a> CombinationSelection<'a> {
    pub fn new(view: PaymentView<'a>) -> Self {
        let circumstances = view.circumstances;
        Self {
            view,
            listed: circumstances.applications(TechnologyType::Contactless, view.trd),
            candidates: Candidates::NotRead,
            must_go_on: None,
            has_started_transaction: false,
        }
    }

    pub fn start_tap(&mut self) {
        self.candidates = Candidates::NotRead;
        self.must_go_on = None;
    }

    /// Takes a SELECT with the commands that follow it. Returns the transaction among them, if its
    /// kernel is known.
    pub fn follow(
        &mut self,
        commands: &'a [SentCommand<'a>],
        findings: &mut Findings,
    ) -> Option<KernelRun<'a>> {
        let select = &commands[0];
        let is_ppse = select.data() == Interface::Contactless.directory_name();
        if select.is(Instruction::Select) && is_ppse {
            self.read_ppse(select);
        }
        let is_start =
            |command: &SentCommand<'_>| starts_transaction(std::slice::from_ref(command));
        let Some(start) = commands.iter().position(is_start) else {
            self.pass_over(select);
            return None;
        };
        self.has_started_transaction = true;
        if !select.is(Instruction::Select) || is_ppse || !select.has_succeeded() {
            let requirement = Clause::NextCandidate.because("no application is selected");
            let found = commands[start].showing(commands[start].title());
            findings.fail(EmvCheck::Selection, &requirement, "no transaction", found);
            self.must_go_on = None;
            return None;
        }
        let entries = self.check_choice(select, findings);
        let run = KernelRun::new(self.view, &entries, select, &commands[start..]);
        self.must_go_on = run.as_ref().and_then(KernelRun::why_next_is_due);
        match &run {
            Some(run) => self.check_asks_for_ttq(run, findings),
            None => findings.leave_out(EmvCheck::All, "`emv` knows only kernels 2 and 3"),
        }
        run
    }

    /// Blames a terminal that gave up while it had a candidate to try.
    pub fn check_none_is_left(&self, last: &SentCommand<'_>, findings: &mut Findings) {
        let (Candidates::Left(left), Some(requirement)) = (&self.candidates, &self.must_go_on)
        else {
            return;
        };
        if !is_surely_received(self.view, last) {
            return;
        }
        let found = last.followed_by("no further transaction");
        if left.iter().any(|one| one.is_certain) {
            let expected = format!("a transaction with {}", self.names_of_first(left));
            findings.fail(EmvCheck::Selection, requirement, expected, found);
        } else {
            let requirement = Clause::Candidates.because("no candidate is left");
            findings.judge(
                EmvCheck::Selection,
                &requirement,
                found.actual.clone(),
                found,
                true,
            );
        }
    }

    fn read_ppse(&mut self, select: &SentCommand<'_>) {
        self.candidates = match combinations(select, &self.listed, self.view.trd) {
            _ if self.listed.is_empty() => Candidates::Unknown(
                "it needs the terminal's CONTACTLESS applications in the configuration",
            ),
            Some(combinations) => Candidates::Left(combinations),
            None => Candidates::Unknown("the PPSE is not well formed"),
        };
        let facts = "the card and the terminal both have it";
        // After a transaction, a reader may read the PPSE only to see whether the card is still there.
        self.must_go_on =
            Some(Clause::Candidates.because(facts)).filter(|_| !self.has_started_transaction);
    }

    /// Removes a candidate with which no transaction can start.
    fn pass_over(&mut self, select: &SentCommand<'_>) {
        let Candidates::Left(left) = &mut self.candidates else {
            return;
        };
        let is_selected =
            |one: &Combination<'_>| one.select_names.iter().any(|name| name == select.data());
        let Some(selected) = left.iter().find(|one| is_selected(one)) else {
            return;
        };
        let is_kernel_3 = selected.application.kernel.parse() == Ok(ContactlessKernel::Three);
        let requirement = match Fci::of(select) {
            _ if !select.has_succeeded() => {
                Some(Clause::NextCandidate.because(select.answer_in_words()))
            }
            Ok(Some(fci)) if is_kernel_3 && lacks_ttq(&fci) => {
                Some(Clause::PdolWithoutTtq.because(LACKS_TTQ))
            }
            Ok(Some(fci)) if has_readable_pdol(&fci) => return,
            // What follows from a bad FCI is the kernel's business.
            _ => None,
        };
        left.retain(|one| !is_selected(one));
        self.must_go_on = requirement;
    }

    /// Returns the terminal's entries that the application may be used by.
    fn check_choice(&mut self, select: &SentCommand<'_>, findings: &mut Findings) -> Vec<&'a Emv> {
        let name = select.data();
        let mut matching = self.listed.clone();
        matching.retain(|emv| name.starts_with(&emv.aid));
        let has_other_kernel = matching
            .iter()
            .any(|emv| emv.kernel.parse::<ContactlessKernel>().is_err());
        let found = select.showing(self.view.masker.value(Tag::AID, select.exchange.data()));
        let left = match &self.candidates {
            _ if has_other_kernel => return matching,
            Candidates::Left(left) => left,
            Candidates::Unknown(why) => {
                findings.leave_out(EmvCheck::Selection, *why);
                return matching;
            }
            Candidates::NotRead => {
                let requirement = Clause::Ppse.because("each tap starts with the PPSE");
                findings.fail(
                    EmvCheck::Selection,
                    &requirement,
                    "SELECT of the PPSE",
                    found,
                );
                return matching;
            }
        };
        let is_selected = |one: &Combination<'_>| one.select_names.iter().any(|own| own == name);
        let chosen = Vec::from_iter(left.iter().filter(|one| is_selected(one)));
        let holds = chosen.iter().any(|one| may_be_first(one, left));
        let requirement = if left.is_empty() {
            Clause::Candidates.because("no application is left that the terminal may use")
        } else if !chosen.is_empty() {
            Clause::Priority
                .because("it comes first by priority, and then by its place in the PPSE")
        } else if left.iter().any(|one| name.starts_with(&one.name)) {
            Clause::ExtendedSelection.because("the setting for extended selection gives that name")
        } else {
            Clause::Candidates.because("its AID, its kernel and the amount allow it")
        };
        findings.judge(
            EmvCheck::Selection,
            &requirement,
            self.names_of_first(left),
            found,
            holds,
        );

        if !chosen.is_empty() {
            matching = chosen.iter().map(|one| one.application).collect();
        }
        if let Candidates::Left(left) = &mut self.candidates {
            remove_one(left, is_selected);
        }
        matching
    }

    /// Without kernel 1, a Visa application that does not ask for the TTQ cannot be used.
    fn check_asks_for_ttq(&self, run: &KernelRun<'_>, findings: &mut Findings) {
        let is_visa = Scheme::of_aid(&run.card.name) == Some(Scheme::Visa);
        let has_kernel_1 = self.listed.iter().any(|emv| emv.kernel.parse() == Ok(1u8));
        let has_fci_without_ttq = matches!(Fci::of(run.select), Ok(Some(fci)) if lacks_ttq(&fci));
        if run.kernel == ContactlessKernel::Three && is_visa && !has_kernel_1 && has_fci_without_ttq
        {
            let requirement = Clause::PdolWithoutTtq.because(LACKS_TTQ);
            let found = run.start.showing(run.start.title());
            findings.fail(EmvCheck::Selection, &requirement, "no transaction", found);
        }
    }

    fn names_of_first(&self, left: &[Combination<'_>]) -> String {
        let mut names = Vec::new();
        for one in left.iter().filter(|one| may_be_first(one, left)) {
            let digits = one.select_names.iter().map(hex::encode_upper);
            names.extend(digits.map(|digits| self.view.masker.value(Tag::AID, &digits)));
        }
        names.dedup();
        if names.is_empty() {
            return "no application".to_owned();
        }
        join(names, " or ")
    }
}

const LACKS_TTQ: &str = "the application's PDOL does not ask for the TTQ";

/// The book lets a terminal take any of the combinations that come first.
fn may_be_first(one: &Combination<'_>, left: &[Combination<'_>]) -> bool {
    !left
        .iter()
        .any(|other| other.is_certain && other.comes_before(one))
}

/// An application that is in several combinations may be tried once for each, and need not be.
fn remove_one(left: &mut Vec<Combination<'_>>, is_selected: impl Fn(&Combination<'_>) -> bool) {
    if let Some(index) = left.iter().position(&is_selected) {
        left.remove(index);
    }
    for other in left.iter_mut().filter(|other| is_selected(other)) {
        other.is_certain = false;
    }
}

fn pdol(fci: &Fci) -> Option<Dol> {
    let pdol = fci.proprietary.children.find(Tag::PDOL);
    Dol::parse(pdol.map_or(&[], |pdol| &pdol.value))
}

fn has_readable_pdol(fci: &Fci) -> bool {
    pdol(fci).is_some()
}

fn lacks_ttq(fci: &Fci) -> bool {
    pdol(fci).is_some_and(|pdol| !pdol.has(Tag::TTQ))
}
