//! Finds the tables in a page's HTML, and the byte offsets of their cells.

use html5gum::{DefaultEmitter, Token, Tokenizer};

use crate::fitnesse::markup::text_of;

/// A table that is not inside another.
pub struct HtmlTable {
    pub rows: Vec<HtmlRow>,
    /// The offset after `</table>`, or `None` if the table is never closed.
    pub end: Option<usize>,
    /// The offset at which a row can be appended.
    pub rows_end: usize,
}

/// A row, which has at least one cell.
pub struct HtmlRow {
    pub cells: Vec<HtmlCell>,
}

pub struct HtmlCell {
    pub text: Result<String, String>,
    /// The offset after the tag's name, where an attribute can be inserted.
    pub name_end: usize,
    /// The offset at which content can be appended.
    pub content_end: usize,
}

impl HtmlCell {
    /// Returns the text, or the error message that FitNesse put in its place.
    pub fn words(&self) -> &str {
        self.text.as_deref().unwrap_or_else(String::as_str)
    }
}

pub fn texts(cells: &[HtmlCell]) -> Result<Vec<String>, String> {
    cells.iter().map(|cell| cell.text.clone()).collect()
}

pub struct HtmlPage {
    pub tables: Vec<HtmlTable>,
    /// The first line of the first table that FitNesse rendered as plain text, which happens when a
    /// row lacks its final `|`.
    pub broken_table: Option<String>,
}

pub fn read(html: &str) -> HtmlPage {
    let mut parser = TableParser {
        html,
        ..TableParser::default()
    };
    let mut broken_table = None;
    let mut is_quoted = false;
    for Ok(token) in Tokenizer::new_with_emitter(html, DefaultEmitter::<usize>::new_with_span()) {
        match token {
            Token::StartTag(tag) => {
                is_quoted = matches!(tag.name.as_slice(), b"pre" | b"code");
                parser.open(&tag.name, tag.span.start, tag.span.end);
            }
            Token::EndTag(tag) => parser.close(&tag.name, tag.span.start, tag.span.end),
            Token::String(text)
                if parser.depth == 0
                    && !is_quoted
                    && text.trim_ascii_start().starts_with(b"!|") =>
            {
                broken_table
                    .get_or_insert_with(|| String::from_utf8_lossy(text.trim_ascii()).into_owned());
            }
            _ => {}
        }
    }
    if parser.depth > 0 {
        parser.end_table(html.len(), None);
    }
    HtmlPage {
        tables: parser.tables,
        broken_table,
    }
}

#[derive(Default)]
struct TableParser<'a> {
    html: &'a str,
    depth: usize,
    tables: Vec<HtmlTable>,
    rows: Vec<HtmlRow>,
    cells: Vec<HtmlCell>,
    /// The offsets at which the current cell's tag and its content start.
    cell: Option<(usize, usize)>,
}

impl TableParser<'_> {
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
            self.cells.push(HtmlCell {
                text: text_of(&self.html[content..at]),
                name_end: tag + "<td".len(),
                content_end: at,
            });
        }
    }

    fn end_row(&mut self, at: usize) {
        self.end_cell(at);
        if !self.cells.is_empty() {
            self.rows.push(HtmlRow {
                cells: std::mem::take(&mut self.cells),
            });
        }
    }

    fn end_table(&mut self, at: usize, end: Option<usize>) {
        self.end_row(at);
        self.depth = 0;
        if !self.rows.is_empty() {
            self.tables.push(HtmlTable {
                rows: std::mem::take(&mut self.rows),
                end,
                rows_end: at,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_nested_or_commented_table_is_not_one_of_the_pages() {
        let html = "<!-- <table><tr><td>x</td></tr></table> -->\
                    <TABLE><tr><TD colspan=2>a<table><tr><td>b</td></tr></table></td>\
                    <td></td><tr><th>æ</table>";
        let tables = read(html).tables;
        let texts: Vec<Vec<_>> = tables[0]
            .rows
            .iter()
            .map(|row| row.cells.iter().map(HtmlCell::words).collect())
            .collect();
        assert_eq!((tables.len(), texts), (1, vec![vec!["ab", ""], vec!["æ"]]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn places_are_character_boundaries_in_order(
            html in "(<table>|</table>|<tr>|</tr>|<td>|<td a='>'>|</td>|<!--|-->|\
                     <a>\\[\\?\\]</a>|</a>|<|&amp|\r\n|\r|\0|💳|x){0,40}"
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
            prop_assert!(places.is_sorted());
            prop_assert!(places.iter().all(|place| html.is_char_boundary(*place)));
        }
    }
}
