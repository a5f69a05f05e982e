//! Recovers the text that a tester typed from the HTML that FitNesse rendered it as.

use html5gum::{Token, Tokenizer};

/// The link that FitNesse puts after a word such as `MasterCard`, to create a page of that name.
const CREATE_PAGE: &str = "[?]";

/// Returns the text with its spaces collapsed. Fails if FitNesse put an error message in place of a
/// value, as it does for an undefined variable.
pub fn text_of(html: &str) -> Result<String, String> {
    let (mut text, mut link_start, mut has_error) = (String::new(), 0, false);
    for Ok(token) in Tokenizer::new(html) {
        match token {
            Token::String(piece) => text.push_str(&String::from_utf8_lossy(&piece)),
            Token::StartTag(tag) => match tag.name.as_slice() {
                b"a" => link_start = text.len(),
                b"br" => text.push(' '),
                b"span" => {
                    has_error |= tag
                        .attributes
                        .get(b"class".as_slice())
                        .is_some_and(|class| class.as_slice() == b"meta")
                }
                _ => {}
            },
            Token::EndTag(tag)
                if tag.name.as_slice() == b"a" && text[link_start..] == *CREATE_PAGE =>
            {
                text.truncate(link_start)
            }
            _ => {}
        }
    }
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if has_error {
        Err(format!(
            "FitNesse says \"{text}\"; fix that, or write the value itself"
        ))
    } else {
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_entities_and_spaces_leave_what_was_typed() {
        for (html, typed) in [
            (
                r#"MasterCard<a title="create page" href="x?edit">[?]</a>"#,
                "MasterCard",
            ),
            (r#"<a href="MultiScheme">MultiScheme</a>"#, "MultiScheme"),
            ("&nbsp;", ""),
            (
                " NO&nbsp; <b>CVM</b><br/>&lt;500 &amp; Kj&aelig;r",
                "NO CVM <500 & Kjær",
            ),
        ] {
            assert_eq!(text_of(html).unwrap(), typed);
        }
    }

    #[test]
    fn an_undefined_variable_is_no_value() {
        assert!(
            text_of(r#"4F07<span class="meta">undefined variable: aid</span>"#)
                .unwrap_err()
                .contains("variable: aid")
        );
    }
}
