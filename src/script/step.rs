//! Expands a `TestStep`. Every value that is known before the run is validated here.

use super::{
    assertion::assertion,
    expand::Expander,
    xml::{Attribute, XmlElement},
};
use crate::{
    judge,
    model::{
        Comparison, Element, FieldPath, Input, Interval, Item, Pay, Piece, PoiId, Row, ScriptCheck,
        ScriptStep, Subject, Template,
    },
};

const INPUTS: [(&str, Input); 5] = [
    ("amount", Input::Amount),
    ("currency", Input::Currency),
    ("card", Input::Card),
    ("paymentId", Input::PaymentId),
    ("probe", Input::Probe),
];

impl Expander<'_, '_> {
    pub fn step(&mut self, tree: &XmlElement) -> ScriptStep {
        let mut step = ScriptStep {
            delay: self.interval(tree, "stepDelay").unwrap_or_default(),
            duration: self.interval(tree, "stepDuration"),
            is_inverted: self.flag(tree, "matchResult") == Some(false),
            items: Vec::new(),
        };
        let entered = self.parameters.enter();
        for child in &tree.children {
            match child.element {
                Element::SetParameter => {
                    step.items.extend(self.set_parameter(child).map(Item::Keep))
                }
                Element::TestPrecondition => step
                    .items
                    .extend(self.checks(child).into_iter().map(Item::Precondition)),
                Element::TestAssertion => step
                    .items
                    .extend(self.checks(child).into_iter().map(Item::Assertion)),
                _ if step.items.iter().any(|item| matches!(item, Item::Pay(_))) => self
                    .errors
                    .add(child.at, "a step has at most one <StartPayment>"),
                _ => step.items.push(Item::Pay(self.payment(child))),
            }
        }
        self.parameters.leave(entered);
        let mut children = tree.children.iter();
        let has_assertion = children.any(|child| child.element == Element::TestAssertion);
        if step.is_inverted && !has_assertion {
            self.errors.add(
                tree.at,
                "matchResult=\"false\" inverts the step's assertions, and it has none",
            );
        }
        if step.duration.is_some_and(|duration| duration.0.is_zero()) {
            self.errors.add(tree.at, "no step can finish in no time");
        }
        step
    }

    /// Reads a length of time. A number without a unit is in seconds.
    fn interval(&mut self, tree: &XmlElement, name: &str) -> Option<Interval> {
        let attribute = tree.attribute(name)?;
        let written = self.known(attribute)?;
        let interval = written
            .parse::<Interval>()
            .or_else(|error| format!("{written}s").parse().map_err(|_| error));
        self.errors.ok_or_add(attribute.at, interval)
    }

    fn payment(&mut self, tree: &XmlElement) -> Pay {
        let inputs = self.inputs(tree);
        let config = self.config(tree);
        self.case.may_have_paid = true;
        Pay {
            bench: self.bench(tree).unwrap_or_default(),
            config,
            inputs,
        }
    }

    /// Returns the attributes and `Data` children of a `StartPayment` that give an input.
    fn written_inputs<'t>(&mut self, tree: &'t XmlElement) -> Vec<(Input, &'t Attribute)> {
        let mut given: Vec<_> = INPUTS
            .iter()
            .filter_map(|(name, input)| Some((*input, tree.attribute(name)?)))
            .collect();
        for data in &tree.children {
            let Some((tag, value)) = data.attribute("tag").zip(data.attribute("value")) else {
                continue;
            };
            let Some(written) = self.known(tag) else {
                continue;
            };
            match written.parse().map(Input::Tag) {
                Ok(input) if given.iter().any(|(other, _)| *other == input) => {
                    self.errors
                        .add(tag.at, format!("tag {input} is given twice"));
                }
                Ok(input) => given.push((input, value)),
                Err(error) => self.errors.add(tag.at, error),
            }
        }
        given
    }

    /// Expands a payment's inputs, and tries those that are known by filling a row with them.
    fn inputs(&mut self, tree: &XmlElement) -> Vec<(Input, Template)> {
        let mut row = Row::default();
        let mut inputs = Vec::new();
        let mut is_known = true;
        for (input, attribute) in self.written_inputs(tree) {
            let Some(value) = self.template(attribute) else {
                is_known = false;
                continue;
            };
            if let Some(known) = value.known() {
                let filled = input.fill(&mut row, &known);
                is_known &= self.errors.ok_or_add(attribute.at, filled).is_some();
            } else {
                is_known = false;
            }
            inputs.push((input, value));
        }
        if let Some((text, attribute)) = row.card.clone().zip(tree.attribute("card")) {
            self.case.card_texts.entry(text).or_insert(attribute.at);
        }
        if is_known {
            self.errors.ok_or_add(tree.at, row.check());
        }
        inputs
    }

    /// Returns the index of a payment's configuration among those of the case.
    fn config(&mut self, tree: &XmlElement) -> usize {
        let scopes = tree.attribute("config");
        let names = scopes
            .and_then(|scopes| self.known(scopes))
            .unwrap_or_default();
        let names = names
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
        let config = self.case.configs.entry(names);
        let index = config.index();
        config.or_insert(scopes.map_or(tree.at, |scopes| scopes.at));
        index
    }

    fn bench(&mut self, tree: &XmlElement) -> Option<Template> {
        let (at, written) = tree
            .attribute("bench")
            .map_or((tree.at, "${poi}"), |bench| (bench.at, &bench.value));
        let bench = self.errors.ok_or_add(at, self.parameters.expand(written))?;
        if bench.0.iter().any(|piece| matches!(piece, Piece::Kept(_))) {
            self.errors.add(
                at,
                "a run takes its benches before it starts, so `bench` cannot depend on a payment",
            );
        } else if let Some(id) = bench.known() {
            self.errors.ok_or_add(at, id.parse::<PoiId>());
        }
        Some(bench)
    }

    /// Returns a check for each comparison attribute of the element.
    fn checks(&mut self, tree: &XmlElement) -> Vec<ScriptCheck> {
        let comparisons: Vec<_> = Comparison::ALL
            .iter()
            .filter_map(|comparison| Some((*comparison, tree.attribute(comparison.name())?)))
            .collect();
        let subject = match (tree.attribute("field"), tree.attribute("value")) {
            (Some(field), None) if !comparisons.is_empty() => self.field(field).map(Subject::Field),
            (None, Some(value)) if !comparisons.is_empty() => {
                self.template(value).map(Subject::Value)
            }
            _ => {
                let needs = "either `field` or `value`, and one of `equals`, `oneOf`, `present`, \
                             `atLeast` and `atMost`";
                self.errors
                    .add(tree.at, format!("<{}> needs {needs}", tree.element));
                None
            }
        };
        let Some(subject) = subject else {
            return Vec::new();
        };
        let mut checks = Vec::new();
        for (comparison, attribute) in comparisons {
            let Some(operand) = self.template(attribute) else {
                continue;
            };
            if let Some(known) = operand.known()
                && let Some(why) = why_invalid(&subject, comparison, &known)
            {
                self.errors.add(attribute.at, why);
            }
            checks.push(ScriptCheck {
                subject: subject.clone(),
                comparison,
                operand,
            });
        }
        checks
    }

    pub fn field(&mut self, attribute: &Attribute) -> Option<FieldPath> {
        if !self.case.may_have_paid {
            self.errors.add(
                attribute.at,
                "this thread has made no payment to take a field from; an asynchronous child's is \
                 its own",
            );
        }
        let field = self.known(attribute)?.parse::<FieldPath>();
        self.errors.ok_or_add(attribute.at, field)
    }
}

/// Tries a comparison before the run. A value that is not known yet is taken to be 0.
fn why_invalid(subject: &Subject, comparison: Comparison, operand: &str) -> Option<String> {
    match subject {
        Subject::Field(field) => assertion(*field, comparison, operand).err(),
        Subject::Value(value) => {
            let value = value.known().unwrap_or_else(|| "0".to_owned());
            judge::compare_text(Some(&value), comparison, Some(operand)).err()
        }
    }
}
