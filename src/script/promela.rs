//! Writes the control flow of cases as a Promela model, in which each step may be true, false or an
//! error.

use crate::{
    model::{Case, NodeAction, NodeId, Verdict},
    text::{join, printable},
};

const PREAMBLE: &str = "\
/* spin -DCASE=n checks one case, and -DNEVER=PASS (or FAIL, NON_CONCLUSIVE) that it cannot end so. */
#ifndef CASE
#define CASE -1
#endif
#ifndef NEVER
#define NEVER NONE
#endif
mtype = { NONE, PASS, FAIL, NON_CONCLUSIVE, RUNNING, TRUE, FALSE, STOPPED };
mtype verdict = NONE;
";

pub fn model<'c>(cases: impl IntoIterator<Item = (&'c str, &'c Case)>) -> String {
    let (mut model, mut choices) = (PREAMBLE.to_owned(), String::new());
    for (number, (name, case)) in cases.into_iter().enumerate() {
        let mut writer = PromelaWriter {
            case,
            number,
            variables: String::new(),
            processes: String::new(),
        };
        let body = writer.node(0, "false");
        model += &format!(
            "\n/* Case {number}: {} */\n{}{}",
            printable(name).replace("*/", "* /"),
            writer.variables,
            writer.processes
        );
        model += &format!(
            "proctype case{number}() {{\nmtype r;\n{body}\
             atomic {{ if :: verdict == NONE -> verdict = (r == TRUE -> PASS : FAIL) :: else fi }}\n}}\n"
        );
        choices += &format!("  :: CASE == -1 || CASE == {number} -> run case{number}()\n");
    }
    model
        + &format!(
            "\ninit {{\n  if\n{choices}  fi;\n  _nr_pr == 1;\n  assert(verdict != NONE && verdict != NEVER)\n}}\n"
        )
}

struct PromelaWriter<'c> {
    case: &'c Case,
    number: usize,
    variables: String,
    processes: String,
}

impl PromelaWriter<'_> {
    fn name(&self, what: &str, id: NodeId) -> String {
        format!("{what}{}_{id}", self.number)
    }

    /// Returns statements that leave the node's result in `r`. `lost` is a Promela expression that
    /// is true once another thread has won an orjoin against this one.
    fn node(&mut self, id: NodeId, lost: &str) -> String {
        let node = &self.case.nodes[id];
        let end = |when: &str, verdict: Verdict| {
            let verdict = verdict.name().replace(' ', "_");
            format!(
                "atomic {{ if :: !({lost}) && ({when}) -> verdict = {verdict} :: else fi }}; r = STOPPED"
            )
        };
        let body = match &node.action {
            NodeAction::Keep(_) => "r = TRUE;\n".to_owned(),
            NodeAction::Step(_) => format!(
                "if :: r = TRUE :: r = FALSE :: {} fi;\n",
                end("verdict == NONE || verdict == PASS", Verdict::NonConclusive)
            ),
            NodeAction::End(_) => end("verdict == NONE", node.origin.element.verdict()) + ";\n",
            NodeAction::Block(children) => self.block(children, lost),
            NodeAction::If {
                branches,
                otherwise,
            } => {
                let last = otherwise
                    .map_or_else(|| "r = TRUE;\n".to_owned(), |last| self.node(last, lost));
                branches.iter().rfold(last, |rest, (condition, then)| {
                    self.node(*condition, lost) + &choose(&self.node(*then, lost), &rest)
                })
            }
            NodeAction::Join {
                any,
                members,
                then,
                otherwise,
            } => {
                let each = |state: &str, joint| {
                    join(
                        members
                            .iter()
                            .map(|member| format!("{} {state}", self.name("result", *member))),
                        joint,
                    )
                };
                let (all_done, some_stopped) =
                    (each("!= RUNNING", " && "), each("== STOPPED", " || "));
                let is_true = each("== TRUE", if *any { " || " } else { " && " });
                let flags = |what, value| {
                    members
                        .iter()
                        .map(|member| format!("{} = {value}; ", self.name(what, *member)))
                        .collect::<String>()
                };
                let decided = format!(
                    "atomic {{ ({is_true}) || ({all_done}); {}\nif :: {is_true} -> r = TRUE; {}:: else -> r = ({some_stopped} -> STOPPED : FALSE) fi }};\n",
                    flags("open", false),
                    flags("lost", true)
                );
                decided
                    + &choose(
                        &self.node(*then, lost),
                        &otherwise
                            .map_or_else(|| "skip;\n".to_owned(), |last| self.node(last, lost)),
                    )
            }
        };
        format!(
            "/* line {}, {} */\nif :: verdict != NONE || {lost} -> r = STOPPED :: else ->\n{body}fi;\n",
            node.origin.line, node.origin.element
        )
    }

    fn block(&mut self, children: &[NodeId], lost: &str) -> String {
        let (mut statements, mut waits) = ("r = TRUE;\n".to_owned(), String::new());
        let joined = self.case.joined_among(children);
        for &child in children {
            let is_asynchronous = self.case.nodes[child].is_asynchronous;
            let start = if is_asynchronous || joined.contains(&child) {
                let [thread, result, open, own_loss] =
                    ["thread", "result", "open", "lost"].map(|what| self.name(what, child));
                let body = self.node(child, &format!("{lost} || {own_loss}"));
                self.variables += &format!("mtype {result} = RUNNING; bool {open}, {own_loss};\n");
                waits += &format!(
                    "if :: {open} -> {result} != RUNNING; r = ({result} == STOPPED || r == TRUE -> {result} : r) :: else fi;\n"
                );
                if is_asynchronous {
                    self.processes +=
                        &format!("proctype {thread}() {{\nmtype r;\n{body}{result} = r\n}}\n");
                    format!("{open} = true; run {thread}();\n")
                } else {
                    format!(
                        "{body}{result} = r; {open} = true; r = (r == STOPPED -> STOPPED : TRUE);\n"
                    )
                }
            } else {
                self.node(child, lost)
            };
            statements += &format!("if :: r == TRUE ->\n{start}:: else fi;\n");
        }
        statements + &waits
    }
}

fn choose(if_true: &str, if_false: &str) -> String {
    format!("if :: r == TRUE ->\n{if_true}:: r == FALSE ->\n{if_false}:: else fi;\n")
}
