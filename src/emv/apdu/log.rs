//! Reads the exchanges from a log in which each command and each response has a marked line.

use super::{RawExchange, Trace};
use crate::emv::Hex;

const COMMAND_MARKS: [&str; 4] = [">>", "=>", "send:", "req:"];
const RESPONSE_MARKS: [&str; 4] = ["<<", "<=", "resp:", "res:"];

/// No message repeats the log's text, which may hold card data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    #[error("no line is marked as a command, with {}", COMMAND_MARKS.join(" or "))]
    NoCommand,
    #[error("line {0} is marked as a command or a response, but whole bytes in hex do not follow the mark")]
    NotHex(usize),
    #[error("line {0} is a response that follows no command")]
    NoCommandBefore(usize),
}

/// Text before a mark is ignored, and so are other lines, unless they are hex that continues the line above.
pub fn read_log(text: &str) -> Result<Trace, LogError> {
    let (mut trace, mut last) = (Trace::default(), None::<RawExchange>);
    let mut may_continue = false;
    for (line, number) in text.to_ascii_lowercase().replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let after = |marks: [&str; 4]| marks.iter().find_map(|mark| Some(line.split_once(mark)?.1));
        let hex = |rest: &str| {
            Hex::pasted(rest.trim_start_matches(['>', '<'])).map_err(|_| LogError::NotHex(number))
        };
        if let Some(rest) = after(COMMAND_MARKS) {
            last.replace(RawExchange { command: hex(rest)?, ..RawExchange::default() })
                .into_iter()
                .for_each(|done| trace.push(done));
            may_continue = true;
        } else if let Some(rest) = after(RESPONSE_MARKS) {
            let open = last
                .as_mut()
                .filter(|last| last.response.is_none())
                .ok_or(LogError::NoCommandBefore(number))?;
            open.response = Some(hex(rest)?);
            may_continue = true;
        } else {
            match (hex(line), &mut last) {
                (Ok(more), Some(last)) if may_continue => {
                    last.response.as_mut().unwrap_or(&mut last.command).0.extend(more.0)
                }
                _ => may_continue = false,
            }
        }
    }
    trace.push(last.ok_or(LogError::NoCommand)?);
    Ok(trace)
}
