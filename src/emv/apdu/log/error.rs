//! Why a log is refused.

use super::entries::MAX_ENTRY_BYTES;

/// No message repeats the log's text, which may hold card data. Each number is that of a line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    /// With the first line that may hold one.
    #[error(
        "no line is marked as a command{}; name the log's marks with --command-mark and \
         --response-mark, or in the setting payments.log_marks",
        .0.map(|line| format!(", and line {line} has no mark that swittest knows")).unwrap_or_default()
    )]
    NoCommand(Option<usize>),
    #[error(
        "lines {0} and {1} mark commands in two ways, which give different exchanges; name the \
         marks to go by"
    )]
    TwoLayouts(usize, usize),
    #[error(
        "line {0} is marked as a command or a response, but whole bytes in hex do not follow the \
         mark"
    )]
    NotHex(usize),
    #[error("the command or response at line {0} has more than {MAX_ENTRY_BYTES} bytes")]
    TooLong(usize),
    #[error("line {0} is a response that follows no command")]
    NoCommandBefore(usize),
    #[error(
        "at line {0}, a command's data comes apart from its header, as on the T=0 wire; log whole \
         commands"
    )]
    SplitCommand(usize),
    #[error(
        "line {0} is not a command; log bare APDUs, or whole blocks of T=1 or ISO 14443-4 with \
         their checksums"
    )]
    NotACommand(usize),
    #[error("the response at line {0} does not end with a status word, or is cut short")]
    NotAResponse(usize),
    #[error("the response at line {0} has two status words, and either may be the card's")]
    TwoStatusWords(usize),
    #[error(
        "line {0} is hex without a mark, and does not complete the command or response above it"
    )]
    StrayHex(usize),
    #[error("the log has blocks of {1}, but the length or the checksum at line {0} is wrong")]
    BrokenBlock(usize, &'static str),
    #[error("the chain of blocks that begins at line {0} is not whole")]
    BrokenChain(usize),
}
