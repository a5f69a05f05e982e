//! Runs SLIM's instructions, and keeps the instances and symbols that they create.

use std::collections::HashMap;

use super::{
    codec,
    instance::Instance,
    instruction::{Exception, OK, SlimInstruction, split},
    symbols::Symbols,
};
use crate::{
    fitnesse::{fixture::Fixtures, markup::typed_text},
    runs::Session,
};

const MAX_INSTANCES: usize = 1_000;

#[derive(Default)]
pub struct SlimRunner {
    fixtures: Fixtures,
    instances: HashMap<String, Instance>,
    symbols: Symbols,
}

impl SlimRunner {
    /// Runs a message's instructions, and returns the encoded list of their results.
    pub async fn run_message(&mut self, session: &mut Session, message: &str) -> String {
        let mut results = Vec::new();
        let instructions = split(message).unwrap_or_else(|| vec![("", Vec::new())]);
        for (id, words) in instructions {
            let result = self.execute(session, &words).await;
            if let Err(Exception::Message(message)) = &result {
                session.add_objection(message);
            }
            let result = result.unwrap_or_else(|exception| exception.encode());
            results.push(codec::list([id, &result]));
        }
        codec::list(results)
    }

    async fn execute(
        &mut self,
        session: &mut Session,
        words: &[&str],
    ) -> Result<String, Exception> {
        match SlimInstruction::read(words)? {
            SlimInstruction::Import => {}
            SlimInstruction::Assign { symbol, value } => {
                self.symbols.set(symbol, &typed_text(value)?)?
            }
            SlimInstruction::Make {
                instance,
                class,
                arguments,
            } => self.make(session, instance, class, arguments).await?,
            SlimInstruction::Call {
                symbol,
                instance,
                method,
                arguments,
            } => {
                let result = self.call(session, instance, method, arguments).await;
                if let Some(symbol) = symbol {
                    match &result {
                        Ok(value) => self.symbols.set(symbol, value)?,
                        Err(_) => self.symbols.forget(symbol),
                    }
                }
                return result;
            }
        }
        Ok(OK.to_owned())
    }

    async fn make(
        &mut self,
        session: &mut Session,
        name: &str,
        class: &str,
        arguments: &[&str],
    ) -> Result<(), String> {
        // The old instance goes first, so that later calls cannot reach its bench if this
        // instruction fails.
        self.instances.remove(name);
        if self.instances.len() >= MAX_INSTANCES {
            return Err(format!("a session has at most {MAX_INSTANCES} tables open"));
        }
        let class = self.symbols.replace_in(class)?;
        let arguments = self.resolve(arguments)?;
        let fixture = self.fixtures.create(session, &class, arguments).await?;
        self.instances.insert(name.to_owned(), fixture.into());
        Ok(())
    }

    async fn call(
        &mut self,
        session: &mut Session,
        name: &str,
        method: &str,
        arguments: &[&str],
    ) -> Result<String, Exception> {
        let resolved = self.resolve(if method == "table" { &[] } else { arguments });
        let Some(instance) = self.instances.get_mut(name) else {
            return Err(Exception::NoInstance(name.to_owned()));
        };
        let result = match (method, arguments) {
            ("table", [table]) => instance.set_table(table),
            _ => instance.call(session, method, resolved).await,
        };
        if matches!(method, "endTable" | "query") {
            self.instances.remove(name);
        }
        Ok(result?)
    }

    fn resolve(&self, arguments: &[&str]) -> Result<Vec<String>, String> {
        arguments
            .iter()
            .map(|argument| self.symbols.replace_in(&typed_text(argument)?))
            .collect()
    }
}
