//! The TLV decoder. Its form is posted, so that card data stays out of URLs and their logs.

use axum::{Form, extract::State, response::Html};
use maud::{Markup, html};
use serde::Deserialize;

use super::login::Viewer;
use crate::{
    api::ApiState,
    emv::{
        Masking, Pasted,
        apdu::{LogError, LogMarks, TraceSource, read_log},
    },
    report::markup::{self, plain},
    text::join,
};

const MAX_TEXT: usize = 256 << 10;

#[derive(Deserialize)]
pub struct DecoderForm {
    #[serde(default)]
    hex: String,
}

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    Form(DecoderForm { hex }): Form<DecoderForm>,
) -> Html<String> {
    let content = html! {
        h1 { "TLV decoder" }
        form.stack.wide method="post" action="/tlv" {
            label {
                "BER-TLV in hex, or a log of commands and responses. It is not stored."
                textarea name="hex" rows="5" required autofocus spellcheck="false"
                    placeholder="DF8129 08 10F0F000B0F0FF00" {
                    (hex)
                }
            }
            button.primary { "Decode" }
        }
        @if hex.len() > MAX_TEXT {
            p.notice role="alert" {
                "This page takes at most " (MAX_TEXT >> 10) " KiB; " code { "swittest tlv -" }
                " takes more."
            }
        } @else {
            (decoded(&hex, api.log_marks.as_ref()))
        }
    };
    viewer.page("TLV decoder", content)
}

/// Text that has a command's mark is a log.
fn decoded(text: &str, marks: Option<&LogMarks>) -> Markup {
    let logged = read_log(text, marks);
    match logged.map(|logged| logged.read(TraceSource::Terminal).masked(Masking::Full)) {
        Err(LogError::NoCommand(_)) => tlv(text),
        Err(error) => html!(p.notice role="alert" { (plain(error)) }),
        Ok(trace) => html! {
            @if let Some(gap) = trace.gap { p.notice { "What is shown " (gap) "." } }
            (markup::taps("log", &trace, &[]))
        },
    }
}

fn tlv(text: &str) -> Markup {
    html! {
        @match text.parse::<Pasted>() {
            Ok(Pasted { list, status_word }) => {
                (markup::tlv(&list))
                @if let Some(word) = status_word { p { "Status word " code { (word) } } }
            }
            Err(error) => {
                @let [before, wrong, after] = error.locate(text).map(|part| plain_lines(&part));
                p.notice role="alert" { (plain(&error)) }
                pre { (before) mark { (wrong) } (after) }
                (markup::tlv(&error.readable_part()))
            }
        }
    }
}

/// Makes control characters visible, but keeps the line breaks.
fn plain_lines(text: &str) -> String {
    join(text.split('\n').map(plain), "\n")
}
