//! Recovers the text that a tester typed from the HTML that FitNesse rendered it as.

use html5gum::{Token, Tokenizer};

/// The link that FitNesse puts after a word such as `MasterCard`, to create a page of that name.
const CREATE_PAGE: &str = "[?]";

/// Returns the text with its spaces collapsed. Fails if FitNesse put an error message in place of a
/// value, as it does for an undefined variable.
pub fn text_of(html: &str) -> Result<String, String> {
    let mut text = String::new();
    let mut link_start = 0;
    let mut has_error = false;
    for Ok(token) in Tokenizer::new(html) {
        match token {
            Token::String(piece) => text.push_str(&String::from_utf8_lossy(&piece)),
            Token::StartTag(tag) => match tag.name.as_slice() {
                b"a" => link_start = text.len(),
                b"br" => text.push(' '),
                b"span" => {
                    let class = tag.attributes.get(b"class".as_slice());
                    has_error |= class.is_some_and(|class| class.as_slice() == b"meta");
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

/// Returns the text that the tester typed, from a SLIM argument. FitNesse has already decoded the
/// HTML entities in it, but leaves its own links and spans.
pub fn typed_text(argument: &str) -> Result<String, String> {
    if argument.contains("</") {
        text_of(argument)
    } else {
        Ok(argument.trim().to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rendered_markup_gives_back_what_was_typed() {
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
