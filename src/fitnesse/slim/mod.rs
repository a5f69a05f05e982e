//! SLIM: FitNesse turns its tables into calls, and compares the answers itself.

pub mod codec;
mod instance;
mod instruction;
mod rows;
mod symbols;

use std::collections::HashMap;

pub use instruction::{refuse_all, split};

use super::{Wiki, markup};
use instance::Instance;
use instruction::{Exception, Instruction, OK};
use symbols::Symbols;

const MAX_INSTANCES: usize = 1_000;

#[derive(Default)]
pub(super) struct Memory {
    instances: HashMap<String, Instance>,
    symbols: Symbols,
}

impl Wiki {
    /// Gives the list of results.
    pub(super) async fn run_instructions(&mut self, message: &str) -> String {
        let mut results = Vec::new();
        let instructions = split(message).unwrap_or_else(|| vec![("", Vec::new())]);
        for (id, words) in instructions {
            let result = self.carry_out(&words).await.unwrap_or_else(|exception| {
                if let Exception::Shown(message) = &exception {
                    self.session.object(message);
                }
                exception.encode()
            });
            results.push(codec::list([id, &result]));
        }
        codec::list(results)
    }

    async fn carry_out(&mut self, words: &[&str]) -> Result<String, Exception> {
        match Instruction::read(words)? {
            Instruction::Import => {}
            Instruction::Assign { symbol, value } => self.slim.symbols.set(symbol, &plain(value)?)?,
            Instruction::Make { instance, class, arguments } => {
                // First, so that after a failure no call reaches an earlier table's bench.
                self.slim.instances.remove(instance);
                if self.slim.instances.len() >= MAX_INSTANCES {
                    return Err(format!("a session has at most {MAX_INSTANCES} tables open").into());
                }
                let fixture =
                    self.make(&self.slim.symbols.replace_in(class)?, self.slim.resolve(arguments)?).await?;
                self.slim.instances.insert(instance.to_owned(), fixture.into());
            }
            Instruction::Call { symbol, instance, method, arguments } => {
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

    async fn call(&mut self, name: &str, method: &str, arguments: &[&str]) -> Result<String, Exception> {
        let resolved = self.slim.resolve(if method == "table" { &[] } else { arguments });
        let instance =
            self.slim.instances.get_mut(name).ok_or_else(|| Exception::NoInstance(name.to_owned()))?;
        let result = match (method, arguments) {
            ("table", [table]) => instance.see_table(table),
            _ => instance.call(&mut self.session, method, resolved).await,
        };
        if matches!(method, "endTable" | "query") {
            self.slim.instances.remove(name);
        }
        Ok(result?)
    }
}

impl Memory {
    fn resolve(&self, arguments: &[&str]) -> Result<Vec<String>, String> {
        arguments.iter().map(|argument| self.symbols.replace_in(&plain(argument)?)).collect()
    }
}

/// What was typed. FitNesse has undone the entities of an argument, but left in its own links and spans.
fn plain(argument: &str) -> Result<String, String> {
    if argument.contains("</") { markup::text_of(argument) } else { Ok(argument.trim().to_owned()) }
}
