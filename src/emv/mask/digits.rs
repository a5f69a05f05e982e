//! Replaces digits with `*`, either all of them or the middle of a PAN.

/// Returns a `*` for each byte of the text.
pub fn hidden(text: &str) -> String {
    "*".repeat(text.len())
}

/// Keeps the first six and the last four digits. A number that is too short for a PAN is hidden
/// completely.
pub fn mask_pan(pan: &str) -> String {
    if pan.len() < 12 {
        return hidden(pan);
    }
    let (first_six, rest) = pan.split_at(6);
    let (middle, last_four) = rest.split_at(rest.len() - 4);
    format!("{first_six}{}{last_four}", hidden(middle))
}
