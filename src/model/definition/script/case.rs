//! A script's test case, with its templates expanded and its parameters substituted.

use std::{collections::BTreeSet, sync::Arc};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    model::{Card, Config, FieldPath, Input, Interval, PoiId},
    text::named_enum,
};

/// A node's index in its case.
pub type NodeId = usize;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Case {
    /// In the order written, from the `TestCase` itself. They refer to each other by index.
    pub nodes: Vec<Node>,
    /// The configurations from index 1 on. Index 0 is the test's own.
    pub more_configs: Vec<Arc<Config>>,
    /// The software cards, by the names that its payments use.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub cards: IndexMap<String, Card>,
}

named_enum! {
    pub enum Element as "element" {
        TestSuite = "TestSuite",
        TestCase = "TestCase",
        Thread = "Thread",
        ThreadRef = "ThreadRef",
        TestStep = "TestStep",
        StartPayment = "StartPayment",
        Data = "Data",
        TestAssertion = "TestAssertion",
        TestPrecondition = "TestPrecondition",
        SetParameter = "SetParameter",
        Join = "Join",
        If = "If",
        Then = "Then",
        ElseIf = "ElseIf",
        Else = "Else",
        Pass = "Pass",
        Success = "Success",
        Fail = "Fail",
        Exception = "Exception",
    }
}

/// Which element of a script something is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    pub element: Element,
    pub name: Option<String>,
    pub line: u32,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}, {}", self.line, self.element)?;
        if let Some(name) = &self.name {
            write!(f, " `{name}`")?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Node {
    pub origin: Origin,
    pub depth: u8,
    pub is_asynchronous: bool,
    #[serde(rename = "does")]
    pub action: NodeAction,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeAction {
    Block(Vec<usize>),
    Step(Box<ScriptStep>),
    Keep(Keep),
    /// With `any`, an orjoin.
    Join {
        any: bool,
        members: Vec<usize>,
        then: usize,
        otherwise: Option<usize>,
    },
    /// Each branch is a condition and what follows from it.
    If {
        branches: Vec<(usize, usize)>,
        otherwise: Option<usize>,
    },
    /// Ends the case as its element says, with this message.
    End(Template),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScriptStep {
    pub delay: Interval,
    pub duration: Option<Interval>,
    pub is_inverted: bool,
    pub items: Vec<Item>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Keep(Keep),
    Pay(Pay),
    Assertion(ScriptCheck),
    Precondition(ScriptCheck),
}

/// Puts a field of the latest payment in a slot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Keep {
    pub slot: usize,
    pub field: FieldPath,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Pay {
    pub bench: Template,
    /// An index into the case's configurations.
    pub config: usize,
    pub inputs: Vec<(Input, Template)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScriptCheck {
    pub subject: Subject,
    pub comparison: Comparison,
    pub operand: Template,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Field(FieldPath),
    Value(Template),
}

named_enum! {
    pub enum Comparison as "comparison" {
        Equals = "equals",
        OneOf = "oneOf",
        Present = "present",
        AtLeast = "atLeast",
        AtMost = "atMost",
    }
}

/// Text with holes for what is known only when the case runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Template(pub Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Text(String),
    /// The ID of the run's POI.
    Poi,
    /// What has been kept in this slot.
    Kept(usize),
}

impl Template {
    /// Substitutes the POI's ID and the kept values. Returns `None` if one that is needed is
    /// missing.
    pub fn fill(
        &self,
        poi: Option<&PoiId>,
        kept: impl Fn(usize) -> Option<String>,
    ) -> Option<String> {
        let mut filled = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => filled += text,
                Piece::Poi => filled += poi?.as_str(),
                Piece::Kept(slot) => filled += &kept(*slot)?,
            }
        }
        Some(filled.trim().to_owned())
    }

    /// Returns the text, unless part of it is known only when the case runs.
    pub fn known(&self) -> Option<String> {
        self.fill(None, |_| None)
    }
}

impl Pay {
    pub fn bench(&self, poi: &PoiId) -> Result<PoiId, String> {
        self.bench
            .fill(Some(poi), |_| None)
            .unwrap_or_default()
            .parse::<PoiId>()
            .map_err(|error| error.to_string())
    }
}

impl Node {
    pub fn payment(&self) -> Option<&Pay> {
        let NodeAction::Step(step) = &self.action else {
            return None;
        };
        step.items.iter().find_map(|item| match item {
            Item::Pay(pay) => Some(pay),
            _ => None,
        })
    }
}

impl Case {
    pub fn payments(&self) -> impl Iterator<Item = &Pay> {
        self.nodes.iter().filter_map(Node::payment)
    }

    /// Returns the nodes that the joins among `children` wait for. A block goes on even if such a
    /// node is false.
    pub fn joined_among(&self, children: &[NodeId]) -> BTreeSet<NodeId> {
        let members = |child: &NodeId| match &self.nodes[*child].action {
            NodeAction::Join { members, .. } => &members[..],
            _ => &[],
        };
        children.iter().flat_map(members).copied().collect()
    }

    /// The benches that the case may use, in a run on this POI.
    pub fn benches(&self, poi: &PoiId) -> BTreeSet<PoiId> {
        self.payments()
            .filter_map(|pay| pay.bench(poi).ok())
            .collect()
    }
}
