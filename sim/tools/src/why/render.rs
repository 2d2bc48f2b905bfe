//! An explanation as a tree of text.

use std::fmt;

use super::{Explanation, Node};

/// Columns are aligned only up to these widths, so that one long line does not widen them all.
const MOST_WIDTHS: [usize; 2] = [48, 44];

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Vec::new();
        add_rows(&self.root, "", "", &mut rows);
        let [first, second] = [0, 1].map(|column| {
            let widths = rows.iter().map(|row| row[column].chars().count());
            widths.filter(|&width| width <= MOST_WIDTHS[column]).max().unwrap_or(0)
        });
        for [value, source, place] in &rows {
            writeln!(f, "{}", format!("{value:first$}  {source:second$}  {place}").trim_end())?;
        }
        Ok(())
    }
}

/// Leaves out the middle of long mangled names. The end is what tells parameters apart.
fn shortened(text: &str) -> String {
    const KEPT: usize = 28;
    let shorten = |word: &str| {
        let is_long = word.starts_with("_Z") && word.is_ascii() && word.len() > KEPT + 4;
        if is_long { format!("_Z…{}", &word[word.len() - KEPT..]) } else { word.into() }
    };
    text.split_inclusive([' ', '[']).map(shorten).collect()
}

/// `lead` goes before the node's own line, and `indent` before those of its causes.
fn add_rows(node: &Node, lead: &str, indent: &str, rows: &mut Vec<[String; 3]>) {
    let number = node.number.map(|number| format!("#{number} ")).unwrap_or_default();
    let value = format!("{lead}{number}{}", shortened(&node.value));
    rows.push([value, shortened(&node.source), node.place.clone()]);
    for (index, cause) in node.causes.iter().enumerate() {
        let (branch, trunk) = match index + 1 == node.causes.len() {
            // Copies of one value stand in a column.
            true if node.is_copy => ("", ""),
            true => ("└ ", "  "),
            false => ("├ ", "│ "),
        };
        add_rows(cause, &format!("{indent}{branch}"), &format!("{indent}{trunk}"), rows);
    }
}
