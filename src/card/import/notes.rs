//! How an imported card differs from the one in the exchanges.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use crate::{emv::Tag, text::join};

#[derive(Default)]
pub struct ImportNotes {
    replaced_tags: BTreeSet<Tag>,
    /// The tags that swittest does not know, and so cannot know to be personal.
    kept_tags: BTreeSet<Tag>,
    replaced: IndexSet<String>,
    not_shown: IndexSet<String>,
    differences: IndexSet<String>,
}

impl ImportNotes {
    pub(super) fn replaced_tag(&mut self, tag: Tag) {
        self.replaced_tags.insert(tag);
    }

    pub(super) fn kept_tag(&mut self, tag: Tag) {
        self.kept_tags.insert(tag);
    }

    pub(super) fn replaced(&mut self, what: impl Into<String>) {
        self.replaced.insert(what.into());
    }

    pub(super) fn not_shown(&mut self, what: impl Into<String>) {
        self.not_shown.insert(what.into());
    }

    pub(super) fn differs(&mut self, how: impl Into<String>) {
        self.differences.insert(how.into());
    }

    /// Returns the lines of the comment for the card's file.
    pub fn lines(&self) -> Vec<String> {
        let named = |tag: &Tag| format!("{tag} {}", tag.name().unwrap_or("(proprietary)"));
        let mut replaced = Vec::from_iter(self.replaced_tags.iter().map(named));
        replaced.extend(self.replaced.iter().cloned());
        let kept = Some(join(&self.kept_tags, ", ")).filter(|tags| !tags.is_empty());
        let mut lines = Vec::new();
        for (heading, items) in [
            ("Replaced with test data:", replaced),
            (
                "Not shown by the exchanges:",
                Vec::from_iter(self.not_shown.iter().cloned()),
            ),
            (
                "Unlike the card in the exchanges:",
                Vec::from_iter(self.differences.iter().cloned()),
            ),
            (
                "Proprietary tags that were kept; look at them before you pass this on:",
                Vec::from_iter(kept),
            ),
        ] {
            if !items.is_empty() {
                lines.push(heading.to_owned());
                lines.extend(items.iter().map(|item| format!("  - {item}")));
            }
        }
        lines
    }
}
