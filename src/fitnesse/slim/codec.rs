//! The wire format of SLIM. A message's length counts UTF-8 bytes, but the lengths inside it count
//! UTF-16 units.

use std::{future::pending, io};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::fitnesse::length;

pub const GREETING: &str = "Slim -- V0.5\n";
/// More digits than any length within the limit needs.
const MAX_DIGITS: u64 = 12;

/// Reads the next message. Returns `None` for `bye`, or if the connection closes between messages.
pub async fn read(from: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<String>> {
    let mut head = Vec::new();
    let mut limited = (&mut *from).take(MAX_DIGITS + 1);
    if limited.read_until(b':', &mut head).await? == 0 {
        return Ok(None);
    }
    let digits = head.strip_suffix(b":").unwrap_or(&head);
    let mut text = vec![0; length::parse(digits)?];
    from.read_exact(&mut text).await?;
    let text = String::from_utf8(text).map_err(io::Error::other)?;
    Ok((!text.eq_ignore_ascii_case("bye")).then_some(text))
}

/// Resolves if the connection ends before a further message. FitNesse sends none while it waits for
/// an answer.
pub async fn closed(from: &mut (impl AsyncBufRead + Unpin)) -> io::Error {
    match from.fill_buf().await {
        Ok([]) => io::Error::other("it closed the connection"),
        Ok(_) => pending().await,
        Err(error) => error,
    }
}

pub fn message(text: &str) -> String {
    format!("{:06}:{text}", text.len())
}

pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut body = String::new();
    let mut count = 0;
    for item in items {
        let item = item.as_ref();
        body += &format!("{:06}:{item}:", item.encode_utf16().count());
        count += 1;
    }
    format!("[{count:06}:{body}]")
}

/// Splits a list into its items, each of which may itself be a list. Returns `None` if the text is
/// not a list.
pub fn items(list: &str) -> Option<Vec<&str>> {
    let (count, mut rest) = number(list.strip_prefix('[')?)?;
    let mut items = Vec::new();
    for _ in 0..count {
        let (mut units, text) = number(rest)?;
        let mut chars = text.chars();
        while units > 0 {
            units = units.checked_sub(chars.next()?.len_utf16())?;
        }
        items.push(&text[..text.len() - chars.as_str().len()]);
        rest = chars.as_str().strip_prefix(':')?;
    }
    (rest == "]").then_some(items)
}

fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_once(':')?;
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn inner_lengths_count_utf16_units() {
        let written = "[000003:000004:Kjær:000002:안녕:000002:💳:]";
        assert_eq!(list(["Kjær", "안녕", "💳"]), written);
        assert_eq!(items(written).unwrap(), ["Kjær", "안녕", "💳"]);
    }

    #[test]
    fn the_length_of_a_message_counts_bytes() {
        assert_eq!(message("💳"), "000004:💳");
    }

    #[test]
    fn a_list_whose_lengths_do_not_fit_is_refused() {
        for broken in [
            "",
            "[000001:]",
            "[000001:000001:💳:]",
            "[000001:000009:a:]",
            "[000000:]x",
            "[999999999999:",
        ] {
            assert_eq!(items(broken), None, "{broken}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_list_reads_back(texts in prop::collection::vec(".{0,8}", 0..6)) {
            let written = list(&texts);
            prop_assert_eq!(items(&written).unwrap(), texts);
        }

        #[test]
        fn no_part_of_a_list_is_a_list(
            texts in prop::collection::vec(".{0,8}", 0..6),
            cut: prop::sample::Index,
        ) {
            let written = list(&texts);
            let end = written.floor_char_boundary(cut.index(written.len()));
            prop_assert_eq!(items(&written[..end]), None);
        }
    }
}
