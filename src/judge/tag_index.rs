//! Where each tag is in a list, so that looking up all the tags of a long one takes linear time.

use std::collections::HashMap;

use crate::emv::{List, Tag, Tlv, tlv::Unread};

/// Each method must be given the list that the index was made from. With each element, it returns
/// the tags of the elements around it.
#[derive(Default)]
pub struct TagIndex {
    by_tag: HashMap<Tag, Vec<Path>>,
    /// The lists that could not be read to their ends.
    unread: Vec<Path>,
    /// The elements whose tags start with FF, which may be filler.
    after_filler: Vec<Path>,
}

/// An element's position in its list, after those of the elements around it.
type Path = Vec<usize>;

impl TagIndex {
    pub fn of(list: &List) -> Self {
        let mut index = Self::default();
        index.add(list, &mut Path::new());
        index
    }

    fn add(&mut self, list: &List, path: &mut Path) {
        self.unread
            .extend(list.unread.is_some().then(|| path.clone()));
        for (position, element) in list.elements.iter().enumerate() {
            path.push(position);
            self.by_tag
                .entry(element.tag)
                .or_default()
                .push(path.clone());
            self.after_filler
                .extend((element.tag.bytes().next() == Some(0xFF)).then(|| path.clone()));
            self.add(&element.children, path);
            path.pop();
        }
    }

    pub fn find<'a>(
        &'a self,
        list: &'a List,
        tag: Tag,
    ) -> impl Iterator<Item = (&'a Tlv, Vec<Tag>)> {
        self.by_tag
            .get(&tag)
            .into_iter()
            .flatten()
            .map(|path| element(list, path))
    }

    pub fn after_filler<'a>(&'a self, list: &'a List) -> impl Iterator<Item = (&'a Tlv, Vec<Tag>)> {
        self.after_filler.iter().map(|path| element(list, path))
    }

    pub fn unread<'a>(&'a self, list: &'a List) -> impl Iterator<Item = (&'a Unread, Vec<Tag>)> {
        self.unread
            .iter()
            .map(|path| descend(list, path))
            .filter_map(|(list, within)| Some((list.unread.as_deref()?, within)))
    }
}

fn element<'a>(list: &'a List, path: &[usize]) -> (&'a Tlv, Vec<Tag>) {
    let (position, outer) = path.split_last().expect("an element has a position");
    let (list, within) = descend(list, outer);
    (&list.elements[*position], within)
}

fn descend<'a>(mut list: &'a List, path: &[usize]) -> (&'a List, Vec<Tag>) {
    let mut within = Vec::new();
    for &position in path {
        within.push(list.elements[position].tag);
        list = &list.elements[position].children;
    }
    (list, within)
}
