//! Writes the control flow of cases as a Promela model, in which each step may be true, false or an
//! error.

use crate::{
    model::{Case, NodeAction, NodeId, Verdict},
    text::{join, printable},
};

const PREAMBLE: &str = "\
/* spin -DCASE=n checks one case, and -DNEVER=PASS (or FAIL, NON_CONCLUSIVE) that it cannot end \
so. */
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
    let mut model = PREAMBLE.to_owned();
    let mut choices = String::new();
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
             atomic {{ if :: verdict == NONE -> verdict = (r == TRUE -> PASS : FAIL) \
             :: else fi }}\n}}\n"
        );
        choices += &format!("  :: CASE == -1 || CASE == {number} -> run case{number}()\n");
    }
    model += &format!(
        "\ninit {{\n  if\n{choices}  fi;\n  _nr_pr == 1;\n  \
         assert(verdict != NONE && verdict != NEVER)\n}}\n"
    );
    model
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
                "atomic {{ if :: !({lost}) && ({when}) -> verdict = {verdict} :: else fi }}; \
                 r = STOPPED"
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
                let mut rest = match otherwise {
                    Some(last) => self.node(*last, lost),
                    None => "r = TRUE;\n".to_owned(),
                };
                for (condition, then) in branches.iter().rev() {
                    let condition = self.node(*condition, lost);
                    let then = self.node(*then, lost);
                    rest = condition + &choose(&then, &rest);
                }
                rest
            }
            NodeAction::Join {
                any,
                members,
                then,
                otherwise,
            } => {
                let then = self.node(*then, lost);
                let otherwise = match otherwise {
                    Some(last) => self.node(*last, lost),
                    None => "skip;\n".to_owned(),
                };
                self.wait_for(members, *any) + &choose(&then, &otherwise)
            }
        };
        format!(
            "/* line {}, {} */\n\
             if :: verdict != NONE || {lost} -> r = STOPPED :: else ->\n{body}fi;\n",
            node.origin.line, node.origin.element
        )
    }

    /// Returns the statement that waits until a join is decided, and leaves its result in `r`.
    fn wait_for(&self, members: &[NodeId], any: bool) -> String {
        let each = |state: &str, joint| {
            let test = |member: &NodeId| format!("{} {state}", self.name("result", *member));
            join(members.iter().map(test), joint)
        };
        let all_done = each("!= RUNNING", " && ");
        let some_stopped = each("== STOPPED", " || ");
        let is_true = each("== TRUE", if any { " || " } else { " && " });
        let mut close_all = String::new();
        let mut all_lose = String::new();
        for &member in members {
            close_all += &format!("{} = false; ", self.name("open", member));
            all_lose += &format!("{} = true; ", self.name("lost", member));
        }
        format!(
            "atomic {{ ({is_true}) || ({all_done}); {close_all}\n\
             if :: {is_true} -> r = TRUE; {all_lose}\
             :: else -> r = ({some_stopped} -> STOPPED : FALSE) fi }};\n"
        )
    }

    fn block(&mut self, children: &[NodeId], lost: &str) -> String {
        let mut statements = "r = TRUE;\n".to_owned();
        let mut waits = String::new();
        let joined = self.case.joined_among(children);
        for &child in children {
            let is_asynchronous = self.case.nodes[child].is_asynchronous;
            let start = if is_asynchronous || joined.contains(&child) {
                let thread = self.name("thread", child);
                let result = self.name("result", child);
                let open = self.name("open", child);
                let own_loss = self.name("lost", child);
                let body = self.node(child, &format!("{lost} || {own_loss}"));
                self.variables += &format!("mtype {result} = RUNNING; bool {open}, {own_loss};\n");
                waits += &format!(
                    "if :: {open} -> {result} != RUNNING; \
                     r = ({result} == STOPPED || r == TRUE -> {result} : r) :: else fi;\n"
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
