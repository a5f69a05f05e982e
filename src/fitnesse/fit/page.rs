//! Finding the tables of a page, and where in its text each cell lies.

use html5gum::{DefaultEmitter, Token, Tokenizer};

use crate::fitnesse::markup::text_of;

/// A table that is not inside another.
pub struct Table {
    pub rows: Vec<Row>,
    /// After `</table>`; `None` if the page ends first.
    pub end: Option<usize>,
    /// Where a row can be added.
    pub rows_end: usize,
}

/// Never empty.
pub struct Row {
    pub cells: Vec<Cell>,
}

pub struct Cell {
    pub text: Result<String, String>,
    /// Where an attribute can be added.
    pub name_end: usize,
    /// Where content can be added.
    pub content_end: usize,
}

impl Cell {
    /// The text, or the complaint that FitNesse put in its place.
    pub fn words(&self) -> &str {
        self.text.as_deref().unwrap_or_else(String::as_str)
    }
}

pub struct Page {
    pub tables: Vec<Table>,
    /// The first line of the first table that FitNesse has shown as text, as it does if a row lacks its last `|`.
    pub broken_table: Option<String>,
}

pub fn read(html: &str) -> Page {
    let (mut reader, mut broken_table) = (Reader { html, ..Reader::default() }, None);
    let mut is_quoted = false;
    for Ok(token) in Tokenizer::new_with_emitter(html, DefaultEmitter::<usize>::new_with_span()) {
        match token {
            Token::StartTag(tag) => {
                is_quoted = matches!(tag.name.as_slice(), b"pre" | b"code");
                reader.open(&tag.name, tag.span.start, tag.span.end);
            }
            Token::EndTag(tag) => reader.close(&tag.name, tag.span.start, tag.span.end),
            Token::String(text)
                if reader.depth == 0 && !is_quoted && text.trim_ascii_start().starts_with(b"!|") =>
            {
                broken_table.get_or_insert_with(|| String::from_utf8_lossy(text.trim_ascii()).into_owned());
            }
            _ => {}
        }
    }
    if reader.depth > 0 {
        reader.end_table(html.len(), None);
    }
    Page { tables: reader.tables, broken_table }
}

#[derive(Default)]
struct Reader<'a> {
    html: &'a str,
    depth: usize,
    tables: Vec<Table>,
    rows: Vec<Row>,
    cells: Vec<Cell>,
    /// Where the open cell's tag and content start.
    cell: Option<(usize, usize)>,
}

impl Reader<'_> {
    fn open(&mut self, name: &[u8], start: usize, end: usize) {
        match (name, self.depth) {
            (b"table", _) => self.depth += 1,
            (b"tr", 1) => self.end_row(start),
            (b"td" | b"th", 1) => {
                self.end_cell(start);
                self.cell = Some((start, end));
            }
            _ => {}
        }
    }

    fn close(&mut self, name: &[u8], start: usize, end: usize) {
        match (name, self.depth) {
            (b"table", 1) => self.end_table(start, Some(end)),
            (b"table", 2..) => self.depth -= 1,
            (b"tr", 1) => self.end_row(start),
            (b"td" | b"th", 1) => self.end_cell(start),
            _ => {}
        }
    }

    fn end_cell(&mut self, at: usize) {
        if let Some((tag, content)) = self.cell.take() {
            self.cells.push(Cell {
                text: text_of(&self.html[content..at]),
                name_end: tag + "<td".len(),
                content_end: at,
            });
        }
    }

    fn end_row(&mut self, at: usize) {
        self.end_cell(at);
        if !self.cells.is_empty() {
            self.rows.push(Row { cells: std::mem::take(&mut self.cells) });
        }
    }

    fn end_table(&mut self, at: usize, end: Option<usize>) {
        self.end_row(at);
        self.depth = 0;
        if !self.rows.is_empty() {
            self.tables.push(Table { rows: std::mem::take(&mut self.rows), end, rows_end: at });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_nested_or_commented_table_is_not_one_of_the_pages() {
        let html = "<!-- <table><tr><td>x</td></tr></table> --><TABLE><tr><TD colspan=2>a<table><tr><td>b</td></tr></table></td>\
                    <td></td><tr><th>æ</table>";
        let tables = read(html).tables;
        let texts: Vec<Vec<_>> =
            tables[0].rows.iter().map(|row| row.cells.iter().map(Cell::words).collect()).collect();
        assert_eq!((tables.len(), texts), (1, vec![vec!["ab", ""], vec!["æ"]]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_place_is_in_order_and_between_characters(
            html in "(<table>|</table>|<tr>|</tr>|<td>|<td a='>'>|</td>|<!--|-->|<a>\\[\\?\\]</a>|</a>|<|&amp|\r\n|\r|\0|💳|x){0,40}"
        ) {
            let mut places = vec![0];
            for table in read(&html).tables {
                for cell in table.rows.iter().flat_map(|row| &row.cells) {
                    prop_assert!(html[..cell.name_end].ends_with("<td"));
                    places.extend([cell.name_end, cell.content_end]);
                }
                prop_assert!(table.end.is_none_or(|end| html[table.rows_end..end] == *"</table>"));
                places.push(table.rows_end);
            }
            prop_assert!(places.is_sorted() && places.iter().all(|place| html.is_char_boundary(*place)));
        }
    }
}
