//! Expands a `TestStep`. Every value that is known before the run is validated here.

use super::{
    assertion,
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
        if step.is_inverted
            && !tree
                .children
                .iter()
                .any(|child| child.element == Element::TestAssertion)
        {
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
        let mut given: Vec<_> = INPUTS
            .iter()
            .filter_map(|(name, input)| Some((*input, tree.attribute(name)?)))
            .collect();
        for (tag, value) in tree
            .children
            .iter()
            .filter_map(|data| data.attribute("tag").zip(data.attribute("value")))
        {
            match self.known(tag).and_then(|written| {
                self.errors
                    .ok_or_add(tag.at, written.parse().map(Input::Tag))
            }) {
                Some(input) if given.iter().any(|(other, _)| *other == input) => self
                    .errors
                    .add(tag.at, format!("tag {input} is given twice")),
                input => given.extend(input.map(|input| (input, value))),
            }
        }
        let (mut row, mut inputs, mut is_known) = (Row::default(), Vec::new(), true);
        for (input, attribute) in given {
            let value = self.template(attribute);
            let set = value.as_ref().and_then(Template::known).and_then(|value| {
                self.errors
                    .ok_or_add(attribute.at, input.fill(&mut row, &value))
            });
            is_known &= set.is_some();
            inputs.extend(value.map(|value| (input, value)));
        }
        if let Some((text, attribute)) = row.card.clone().zip(tree.attribute("card")) {
            self.case.card_texts.entry(text).or_insert(attribute.at);
        }
        if is_known {
            self.errors.ok_or_add(tree.at, row.check());
        }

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
        self.case.may_have_paid = true;
        Pay {
            bench: self.bench(tree).unwrap_or_default(),
            config: index,
            inputs,
        }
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
                let needs = "either `field` or `value`, and one of `equals`, `oneOf`, `present`, `atLeast` and `atMost`";
                self.errors
                    .add(tree.at, format!("<{}> needs {needs}", tree.element));
                None
            }
        };
        let check = |(comparison, attribute): (Comparison, &Attribute)| {
            let (subject, operand) = (subject.clone()?, self.template(attribute)?);
            let tried = operand.known().map(|operand| match &subject {
                Subject::Field(field) => assertion(*field, comparison, &operand).map(drop),
                Subject::Value(value) => judge::compare_text(
                    value.known().as_deref().or(Some("0")),
                    comparison,
                    Some(&operand),
                )
                .map(drop),
            });
            self.errors.ok_or_add(attribute.at, tried.transpose());
            Some(ScriptCheck {
                subject,
                comparison,
                operand,
            })
        };
        comparisons.into_iter().filter_map(check).collect()
    }

    pub fn field(&mut self, attribute: &Attribute) -> Option<FieldPath> {
        if !self.case.may_have_paid {
            self.errors.add(
                attribute.at,
                "this thread has made no payment to take a field from; an asynchronous child's is its own",
            );
        }
        let field = self.known(attribute)?.parse::<FieldPath>();
        self.errors.ok_or_add(attribute.at, field)
    }
}
