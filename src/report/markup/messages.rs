//! The messages to and from the devices.

use maud::{Markup, html};

use super::fragments::{plain, time};
use crate::{
    model::{Direction, Message},
    protocol::Mid,
    report::json::to_json,
};

pub fn timeline(messages: &[Message]) -> Markup {
    let messages = Message::in_time_order(messages);
    let Some(first) = messages.first() else {
        return html!();
    };
    html! {
        table.messages {
            caption { "Messages from " (time(first.at)) }
            thead { tr { th.number { "ms" } th { "Way" } th { "Message" } th { "Payload" } } }
            tbody {
                @for message in &messages {
                    @let since_first = message.at.0.duration_since(first.at.0);
                    tr {
                        td.number { (format!("{:.1}", since_first.as_secs_f64() * 1000.0)) }
                        td.text {
                            @if message.direction == Direction::ToDevice {
                                "→ to "
                            } @else {
                                "← from "
                            }
                            (message.device.noun()) " " code { (message.poi_id) }
                        }
                        td {
                            @if let Some(mid) = message.mid {
                                (mid) " " (Mid(mid).meaning())
                            } @else {
                                "unreadable"
                            }
                        }
                        td.text.line {
                            code { (plain(to_json(&message.payload))) }
                            @if let Some(note) = &message.note { br; b { (plain(note)) } }
                        }
                    }
                }
            }
        }
    }
}
