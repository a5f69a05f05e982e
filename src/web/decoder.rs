//! The TLV decoder. Its form is posted, so that card data stays out of URLs and their logs.

use axum::{Form, response::Html};
use maud::html;
use serde::Deserialize;

use super::login::Viewer;
use crate::{
    emv::Pasted,
    report::markup::{self, plain},
};

const MAX_TEXT: usize = 256 << 10;

#[derive(Deserialize)]
pub struct DecoderForm {
    #[serde(default)]
    hex: String,
}

pub async fn page(viewer: Viewer, Form(DecoderForm { hex }): Form<DecoderForm>) -> Html<String> {
    let content = html! {
        h1 { "TLV decoder" }
        form.stack.wide method="post" action="/tlv" {
            label { "BER-TLV in hex. It is not stored." textarea name="hex" rows="5" required autofocus spellcheck="false" placeholder="DF8129 08 10F0F000B0F0FF00" { (hex) } }
            button.primary { "Decode" }
        }
        @match decode(&hex) {
            Ok(Pasted { list, status_word }) => {
                (markup::tlv(&list))
                @if let Some(word) = status_word { p { "Status word " code { (word) } } }
            }
            Err(cause) => p.notice role="alert" { (plain(cause)) },
        }
    };
    viewer.page("TLV decoder", content)
}

fn decode(text: &str) -> Result<Pasted, Box<dyn std::error::Error>> {
    if text.len() > MAX_TEXT {
        return Err(
            format!("this page takes at most {} KiB; `swittest tlv -` takes more", MAX_TEXT >> 10).into()
        );
    }
    Ok(text.parse()?)
}
