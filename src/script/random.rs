//! Seeded scripts that use every kind of control flow, for property tests.

use fastrand::Rng;

use super::{Parameters, Script};

/// Generates a valid script with one case. `step` must write a step that has the attributes passed
/// to it.
pub fn script(random: &mut Rng, step: fn(&mut Rng, &str) -> String) -> (String, Script) {
    loop {
        let text = format!(
            "<TestSuite><TestCase>{}</TestCase></TestSuite>",
            block(random, 3, step)
        );
        if let Ok(script) = Script::read(&text, &Parameters::new()) {
            return (text, script);
        }
    }
}

fn block(random: &mut Rng, depth: u32, step: fn(&mut Rng, &str) -> String) -> String {
    let mut text = String::new();
    let mut open = false;
    for _ in 0..random.u32(1..4) {
        let inner = |random: &mut Rng| {
            if depth == 0 {
                step(random, "")
            } else {
                block(random, depth - 1, step)
            }
        };
        let otherwise = |random: &mut Rng| {
            if random.bool() {
                format!("<Else>{}</Else>", inner(random))
            } else {
                String::new()
            }
        };
        text += &match random.u32(0..7) {
            _ if open && random.bool() => {
                open = false;
                format!(
                    "<Join type='{}join'>{}{}</Join>",
                    if random.bool() { "and" } else { "or" },
                    inner(random),
                    otherwise(random)
                )
            }
            0 | 1 => {
                open = true;
                format!(
                    "{}<Thread asynchronous='true'>{}</Thread>",
                    step(random, "asynchronous='true'"),
                    inner(random)
                )
            }
            2 => format!(
                "<If>{}<Then>{}</Then>{}</If>",
                step(random, ""),
                inner(random),
                otherwise(random)
            ),
            4 if !open && random.bool() => {
                open = true;
                step(random, "") + &step(random, "")
            }
            3 => format!("<Thread>{}</Thread>", inner(random)),
            _ => step(random, ""),
        };
    }
    text + ["<Pass/>", "<Success/>", "<Fail/>", "<Exception/>"]
        .get(random.usize(0..20))
        .unwrap_or(&"")
}
