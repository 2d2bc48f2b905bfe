//! Blanks the text round a listing.

use std::ops::Range;

use super::line::{self, Meaning};
use super::{Draft, Line};

/// Says whether the listing has a start. `None` if there is none at all.
pub fn blank(draft: &mut Draft) -> Option<bool> {
    let whole = spirv(&draft.lines).or_else(|| llvm(&draft.lines));
    let Some(listing) = whole else {
        return draft.lines.iter().any(|line| line::shows_an_edge(&line.text)).then_some(false);
    };
    let sides = [("before", 0..listing.start), ("after", listing.end..draft.lines.len())];
    for (side, lines) in sides {
        let lines = &mut draft.lines[lines];
        if lines.iter().any(|line| !line::code(&line.text).is_empty()) {
            lines.fill_with(Line::default);
            draft.say(format!("left out the text {side} the listing"));
        }
    }
    Some(true)
}

fn spirv(lines: &[Line]) -> Option<Range<usize>> {
    let opens = |line: &Line| {
        let starts = ["; SPIR-V", "// Module Version", "OpCapability ", "Capability "];
        starts.iter().any(|start| line.text.trim_start().starts_with(start))
    };
    let start = lines.iter().position(opens)?;
    let last = lines.iter().enumerate().rev().find_map(|(at, line)| match line::read(&line.text) {
        Meaning::End => Some(at + 1),
        Meaning::Function(_) => Some(lines.len()),
        _ => None,
    });
    let end = last.filter(|&end| end > start).unwrap_or(lines.len());
    // glslang puts the name of its input first.
    let has_title = lines[start].text.trim_start().starts_with("//")
        && lines[..start].last().is_some_and(|line| line.text.split_whitespace().count() == 1);
    Some(start - usize::from(has_title)..end)
}

fn llvm(lines: &[Line]) -> Option<Range<usize>> {
    let is_start =
        |line: &Line| line.text.trim_start().starts_with("define ") && line.text.contains('@');
    let last_function = lines.iter().rposition(is_start)?;
    let is_item = |line: &Line| is_start(line) || is_top_level(&line.text);
    let ends = |line: &Line| {
        matches!(line::read(&line.text), Meaning::End) || line::code(&line.text).ends_with('}')
    };
    let close = lines[last_function..].iter().position(ends).map(|at| last_function + at + 1);
    let end = close.unwrap_or(lines.len()).max(lines.iter().rposition(is_item)? + 1);
    Some(lines.iter().position(is_item)?..end)
}

/// Errs towards yes, so that a misspelt line gets its error, and is not quietly dropped.
fn is_top_level(line: &str) -> bool {
    let code = line::code(line);
    let words: Vec<_> = code.split_whitespace().take(3).collect();
    match words[..] {
        // A log quotes instructions.
        [name, "=", what] if name.starts_with('%') => what == "type",
        ["}"] | ["module", "asm", ..] => true,
        ["declare", ..] => code.contains('@'),
        _ => code.starts_with(['@', '!', '$', '^']) && code.contains('=') || words.contains(&"="),
    }
}
