//! Reads the exchanges from a log in which each command and each response has a marked line.

use super::{Instruction, RawExchange, Trace};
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
    #[error(
        "at line {0}, a command's data comes apart from its header, as on the T=0 wire; log whole commands"
    )]
    SplitCommand(usize),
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
            // Read as a command of its own, a PIN would not be recognised, and so would not be masked.
            if last.as_ref().is_some_and(|last| announces(last, &hex(rest).unwrap_or_default())) {
                return Err(LogError::SplitCommand(number));
            }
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
                _ => {
                    may_continue = false;
                    trace.skipped_lines += usize::from(!line.trim().is_empty());
                }
            }
        }
    }
    trace.push(last.ok_or(LogError::NoCommand)?);
    Ok(trace)
}

/// Whether an exchange is only the header for this data. Its answer is then a procedure byte, which a log may leave out.
fn announces(header: &RawExchange, data: &[u8]) -> bool {
    let is_open = header
        .response
        .as_ref()
        .map_or(Instruction::of(&header.command).carries_pin(), |response| response.len() == 1);
    is_open
        && matches!(header.command[..], [_, _, _, _, length] if length > 0 && data.len() <= usize::from(length))
}
