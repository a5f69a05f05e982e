//! Values that a page keeps with `$name=`, and uses as `$name`.

use std::collections::HashMap;

const MAX_SYMBOLS: usize = 10_000;
/// The limit on a symbol's name and value together, and on how much symbols may lengthen an
/// argument.
const MAX_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Symbols(HashMap<String, String>);

impl Symbols {
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        self.forget(name);
        if self.0.len() >= MAX_SYMBOLS || name.len() + value.len() > MAX_BYTES {
            return Err(format!(
                "a session has at most {MAX_SYMBOLS} symbols, of {} KiB each",
                MAX_BYTES >> 10
            ));
        }
        self.0.insert(name.to_owned(), value.to_owned());
        Ok(())
    }

    pub fn forget(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Replaces each `$name` with its value. An unset symbol is an error, so that its name never
    /// ends up in a payment.
    pub fn replace_in(&self, argument: &str) -> Result<String, String> {
        let mut pieces = argument.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let name_end = piece.find(|c: char| !c.is_alphanumeric() && c != '_');
            let (name, rest) = piece.split_at(name_end.unwrap_or(piece.len()));
            match self.0.get(name) {
                Some(value) => text.extend([value, rest]),
                None if name.starts_with(char::is_alphabetic) => {
                    return Err(format!("the symbol ${name} has no value"));
                }
                None => text.extend(["$", piece]),
            }
            if text.len() > argument.len() + MAX_BYTES {
                return Err(format!(
                    "the symbols in an argument stand for more than {} KiB",
                    MAX_BYTES >> 10
                ));
            }
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_is_replaced_once() {
        let mut symbols = Symbols::default();
        symbols.set("aid", "A0$aid").unwrap();
        assert_eq!(
            symbols.replace_in("4F07$aid, $5 $").unwrap(),
            "4F07A0$aid, $5 $"
        );
    }

    #[test]
    fn an_unset_symbol_is_an_error() {
        let mut symbols = Symbols::default();
        symbols.set("aid", "A0$aid").unwrap();
        assert_eq!(
            symbols.replace_in("$aids").unwrap_err(),
            "the symbol $aids has no value"
        );
    }
}
