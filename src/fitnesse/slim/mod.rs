//! In the SLIM protocol, FitNesse turns its tables into method calls and compares the results
//! itself.

pub mod codec;
mod instance;
mod instruction;
mod query;
mod symbols;

use std::collections::HashMap;

pub use instruction::{refuse_all, split};

use super::{WikiRunner, markup};
use instance::Instance;
use instruction::{Exception, Instruction, OK};
use symbols::Symbols;

const MAX_INSTANCES: usize = 1_000;

#[derive(Default)]
pub(super) struct SlimState {
    instances: HashMap<String, Instance>,
    symbols: Symbols,
}

impl WikiRunner {
    /// Runs a message's instructions, and returns the encoded list of their results.
    pub(super) async fn run_instructions(&mut self, message: &str) -> String {
        let mut results = Vec::new();
        let instructions = split(message).unwrap_or_else(|| vec![("", Vec::new())]);
        for (id, words) in instructions {
            let result = self.execute(&words).await.unwrap_or_else(|exception| {
                if let Exception::Message(message) = &exception {
                    self.session.add_objection(message);
                }
                exception.encode()
            });
            results.push(codec::list([id, &result]));
        }
        codec::list(results)
    }

    async fn execute(&mut self, words: &[&str]) -> Result<String, Exception> {
        match Instruction::read(words)? {
            Instruction::Import => {}
            Instruction::Assign { symbol, value } => {
                self.slim.symbols.set(symbol, &typed_text(value)?)?
            }
            Instruction::Make {
                instance,
                class,
                arguments,
            } => {
                // The old instance goes first, so that later calls cannot reach its bench if this
                // instruction fails.
                self.slim.instances.remove(instance);
                if self.slim.instances.len() >= MAX_INSTANCES {
                    return Err(format!("a session has at most {MAX_INSTANCES} tables open").into());
                }
                let fixture = self
                    .create_fixture(
                        &self.slim.symbols.replace_in(class)?,
                        self.slim.resolve(arguments)?,
                    )
                    .await?;
                self.slim
                    .instances
                    .insert(instance.to_owned(), fixture.into());
            }
            Instruction::Call {
                symbol,
                instance,
                method,
                arguments,
            } => {
                let result = self.call(instance, method, arguments).await;
                match (symbol, &result) {
                    (Some(symbol), Ok(value)) => self.slim.symbols.set(symbol, value)?,
                    (Some(symbol), Err(_)) => self.slim.symbols.forget(symbol),
                    (None, _) => {}
                }
                return result;
            }
        }
        Ok(OK.to_owned())
    }

    async fn call(
        &mut self,
        name: &str,
        method: &str,
        arguments: &[&str],
    ) -> Result<String, Exception> {
        let resolved = self
            .slim
            .resolve(if method == "table" { &[] } else { arguments });
        let instance = self
            .slim
            .instances
            .get_mut(name)
            .ok_or_else(|| Exception::NoInstance(name.to_owned()))?;
        let result = match (method, arguments) {
            ("table", [table]) => instance.set_table(table),
            _ => instance.call(&mut self.session, method, resolved).await,
        };
        if matches!(method, "endTable" | "query") {
            self.slim.instances.remove(name);
        }
        Ok(result?)
    }
}

impl SlimState {
    fn resolve(&self, arguments: &[&str]) -> Result<Vec<String>, String> {
        arguments
            .iter()
            .map(|argument| self.symbols.replace_in(&typed_text(argument)?))
            .collect()
    }
}

/// Returns the text that the tester typed. FitNesse has already decoded the HTML entities in an
/// argument, but leaves its own links and spans in it.
fn typed_text(argument: &str) -> Result<String, String> {
    if argument.contains("</") {
        markup::text_of(argument)
    } else {
        Ok(argument.trim().to_owned())
    }
}
