//! Splits a kernel's log into the signals that it sent.

use std::collections::HashSet;

use super::{
    no_value::{NoValue, SourceKind},
    source::TlvSource,
};
use crate::{
    emv::{List, Log, Tag},
    model::Group,
};

/// A constructed element is a signal, unless it is a data record or discretionary data. In a flat
/// list, a new signal starts when a tag repeats.
pub fn split(log: TlvSource) -> Result<Vec<TlvSource>, NoValue> {
    let List { elements, unread } = log.list?;
    let mut signals = Vec::<List>::new();
    // The tags of the latest signal, if it is a flat one.
    let mut flat_tags = HashSet::new();
    for element in elements {
        let tag = element.tag;
        if flat_tags.is_empty() || is_signal(tag) || flat_tags.contains(&tag) {
            signals.push(List::default());
            flat_tags.clear();
        }
        if !is_signal(tag) {
            flat_tags.insert(tag);
        }
        let latest = signals
            .last_mut()
            .expect("the first element starts a signal");
        latest.elements.push(element);
    }
    // Unreadable bytes may hold the rest of a flat signal, as well as further signals.
    if unread.is_some() && flat_tags.is_empty() {
        signals.push(List::default());
    }
    if let Some(latest) = signals.last_mut() {
        latest.unread = unread;
    }
    let source = |list| TlvSource::new(SourceKind::Log(Log::Signals), Ok(list));
    Ok(signals.into_iter().map(source).collect())
}

fn is_signal(tag: Tag) -> bool {
    tag.is_constructed() && Group::of_container(tag).is_none()
}

/// Returns why the first signal that cannot be read to its end has no further values.
pub fn first_unread(signals: &[TlvSource]) -> Option<NoValue> {
    for signal in signals {
        if let Ok(list) = &signal.list
            && let Some(unread) = list.all_unread().next()
        {
            return Some(signal.kind.unreadable(unread));
        }
    }
    None
}
