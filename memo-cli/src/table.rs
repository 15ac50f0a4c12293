//! Text in columns.

use anstyle::Style;

use crate::output::{FAINT, safe};

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// A table with `N` columns. Cells may hold any text, since they are escaped here.
pub struct Table<const N: usize> {
    aligns: [Align; N],
    rows: Vec<(Style, [String; N])>,
}

impl<const N: usize> Table<N> {
    pub fn new(columns: [(&str, Align); N]) -> Self {
        let heading = (FAINT, columns.map(|(title, _)| title.into()));
        Self { aligns: columns.map(|(_, align)| align), rows: vec![heading] }
    }

    pub fn row(&mut self, style: Style, cells: [String; N]) {
        self.rows.push((style, cells.map(safe)));
    }

    /// The heading, and then a line for each row.
    pub fn lines(self) -> Vec<String> {
        let widest = |column: usize| {
            self.rows.iter().map(|(_, cells)| cells[column].chars().count()).max().unwrap_or(0)
        };
        // Nothing follows the last column, which may be as long as a key.
        let is_ragged = |column| column + 1 == N && matches!(self.aligns[column], Align::Left);
        let widths: [_; N] = std::array::from_fn(|i| if is_ragged(i) { 0 } else { widest(i) });
        let line = |(style, cells): &(Style, [String; N])| {
            let cells = cells.iter().zip(self.aligns).zip(widths).map(|((cell, align), width)| {
                let gap = " ".repeat(width.saturating_sub(cell.chars().count()));
                match align {
                    Align::Left => format!("{cell}{gap}"),
                    Align::Right => format!("{gap}{cell}"),
                }
            });
            format!("{style}{}{style:#}", cells.collect::<Vec<_>>().join("  ").trim_end())
        };
        self.rows.iter().map(line).collect()
    }
}
