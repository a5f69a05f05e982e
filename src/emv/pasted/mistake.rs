//! What can be wrong with pasted hex.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HexMistake {
    #[error("{0:?} is not a hex digit")]
    Character(char),
    #[error("this group has an odd number of hex digits, so one is missing or too many")]
    OddGroup,
    #[error(
        "this offset does not follow from the bytes before it, so some are missing or too many"
    )]
    WrongOffset,
    #[error("this may be a time or bytes; remove a time, and write bytes without colons")]
    TimeOrBytes,
}

/// A mistake, and the bytes of the text that it is in.
pub struct Misread {
    pub mistake: HexMistake,
    pub place: Range<usize>,
}
