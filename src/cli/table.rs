//! Columns for a terminal.

use std::fmt::Write;

/// A column is set to the right if its head starts with `>`. Outside text loses its control characters.
pub fn table<const N: usize>(
    heads: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let titles = heads.map(|head| head.trim_start_matches('>').to_owned());
    let titles = Some(titles).filter(|titles| titles.iter().any(|title| !title.is_empty()));
    let rows: Vec<_> =
        titles.into_iter().chain(rows).map(|row| row.map(|cell| printable(&cell))).collect();
    let mut text = String::new();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    for row in rows {
        for ((cell, width), head) in row.iter().zip(widths).zip(heads) {
            _ = if head.starts_with('>') {
                write!(text, "  {cell:>width$}")
            } else {
                write!(text, "  {cell:width$}")
            };
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
