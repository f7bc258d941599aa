//! Recognises a table's header and its rows. A wrong guess changes only the header that a passage
//! stands under, and never the words that it has.

use itertools::Itertools;

use super::seams::lines;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub header: &'a str,
    separator: char,
    columns: usize,
}

/// A spreadsheet saves an empty row as its separators.
pub fn is_empty_row(line: &str) -> bool {
    line.chars().all(|c| c.is_whitespace() || SEPARATORS.contains(&c))
}

/// Whether a cell begins with a quote. The one in `3/4"` opens nothing.
pub fn has_quoted_cell(line: &str) -> bool {
    line.match_indices('"').any(|(at, _)| at == 0 || line[..at].ends_with(SEPARATORS))
}

impl<'a> Table<'a> {
    /// The table whose header is `line`, given the text after it. If `current` has such rows too, a
    /// header must stand out from them.
    pub fn new(line: &'a str, after: &str, current: Option<Self>, has_gap: bool) -> Option<Self> {
        let rows = lines(after).filter(|row| !is_empty_row(row)).take(3);
        let current = current.filter(|table| table.has_row(line));
        let has_other_width = current.is_some_and(|it| it.cells(line).count() != it.columns);
        if current.is_some() && !has_gap && !has_other_width {
            return None;
        }
        let with_separator = |separator| {
            let table = Self { header: line, separator, columns: 0 };
            Self { columns: table.cells(line).count(), ..table }
        };
        let first_row = rows.clone().next()?;
        let tables = SEPARATORS.into_iter().filter(|it| line.contains(*it)).map(with_separator);
        let tables =
            tables.filter(|it| !it.is_title_of(rows.clone()) && it.is_header_of(rows.clone()));
        let table = tables.max_by_key(|it| it.columns)?;
        let is_markdown_rule = first_row.chars().all(|c| "|-: \r\n".contains(c));
        let has_labels = !table.has_number(line) && table.has_number(first_row);
        let stands_out = table.cells(first_row).count() == table.columns
            && table.cells(line).all_unique()
            && (has_labels || has_gap && has_other_width);
        (current.is_none() || is_markdown_rule || stands_out).then_some(table)
    }

    /// Some programs leave out a row's last cells if they are empty.
    pub fn has_row(self, line: &str) -> bool {
        let cells = self.cells(line).count();
        let is_spaced = |row: &str| row.contains(&format!("{} ", self.separator));
        cells > 1 && self.is_unlike_prose(line)
            || cells == self.columns && is_spaced(line) == is_spaced(self.header)
    }

    /// A title begins in the first cell, and fills far fewer cells than the rows below it, or
    /// fewer than the labels in the next row.
    fn is_title_of<'b>(self, rows: impl Iterator<Item = &'b str>) -> bool {
        let filled = |row: &str| self.cells(row).filter(|cell| !cell.is_empty()).count();
        let own = filled(self.header);
        let is_fuller = |(number, row): (usize, &'b str)| {
            let cells = filled(row);
            cells >= 2 * own || number == 0 && cells > own && !self.has_number(row)
        };
        self.cells(self.header).next() != Some("") && (own < 2 || rows.enumerate().any(is_fuller))
    }

    fn is_header_of<'b>(self, rows: impl Iterator<Item = &'b str>) -> bool {
        let mut widths = rows.map(|row| self.cells(row).count());
        let is_name = |label: &str| {
            label.split(' ').count() <= 3
                && !label.starts_with(char::is_numeric)
                && !label.ends_with('.')
        };
        if self.columns < 2 {
            false
        } else if self.is_unlike_prose(self.header) {
            // R writes no label above its rows' names.
            widths.any(|width| (2..=self.columns + 1).contains(&width))
        } else {
            self.cells(self.header).all(is_name)
                && widths.filter(|width| *width == self.columns).count() == 3
        }
    }

    fn has_number(self, row: &str) -> bool {
        self.cells(row).any(|cell| cell.starts_with(char::is_numeric))
    }

    /// Prose has a space after a comma or a semicolon, unless that is within a number.
    fn is_unlike_prose(self, line: &str) -> bool {
        line.match_indices(self.separator).any(|(at, _)| {
            let after = &line[at + 1..];
            let is_in_number =
                line[..at].ends_with(char::is_numeric) && after.starts_with(char::is_numeric);
            matches!(self.separator, '\t' | '|')
                || !is_in_number && after.starts_with(|c: char| !c.is_whitespace())
        })
    }

    fn cells(self, line: &str) -> impl Iterator<Item = &str> {
        let mut is_quoted = false;
        let cells = line.trim_end_matches(['\r', '\n']).trim_matches('|').split(move |c| {
            is_quoted ^= c == '"';
            c == self.separator && !is_quoted
        });
        cells.map(|cell| cell.trim().trim_matches('"'))
    }
}
