//! Colours one line at a time. It goes by the look of words, and so serves any assembly language.

use ratatui::style::Style;

use crate::theme::{FAINT, KEYWORD, LITERAL, MODIFIER, PLAIN, REGISTER, STRONG};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Assembly,
    C,
}

const C_KEYWORDS: &str = "if else for while do switch case default break continue return goto \
    extern static inline const constexpr template typename struct class using namespace sizeof";
const C_TYPES: &str = "void bool char short int long float double unsigned signed auto size_t";

pub fn colour(line: &str, syntax: Syntax) -> Vec<(&str, Style)> {
    let is_word = |c: char| c.is_alphanumeric() || "_%$.".contains(c);
    // In PTX a semicolon ends a statement. In IL it starts a comment.
    let is_comment = |rest: &str| {
        let after = rest.strip_prefix(';').filter(|_| syntax == Syntax::Assembly);
        let is_remark = |text: &str| !text.is_empty() && !text.starts_with(['/', '}']);
        rest.starts_with("//")
            || rest.starts_with("/*")
            || after.map(str::trim).is_some_and(is_remark)
    };
    let (mut runs, mut rest, mut has_opcode) = (Vec::new(), line, syntax == Syntax::C);
    while let Some(first) = rest.chars().next() {
        if is_comment(rest) {
            runs.push((rest, FAINT));
            break;
        }
        let is_guard = line[..line.len() - rest.len()].ends_with(['@', '!']);
        let token;
        let length = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
        (token, rest) = rest.split_at(length.max(first.len_utf8()));
        let is_label = rest.starts_with(':') && !rest.starts_with("::");
        if first.is_alphabetic() && !has_opcode && !is_guard && !is_label {
            has_opcode = true;
            let (stem, modifiers) = token.split_at(token.find('.').unwrap_or(token.len()));
            runs.extend([(stem, KEYWORD), (modifiers, PLAIN)]);
            continue;
        }
        has_opcode |= first == '.';
        runs.push((token, if is_label { STRONG } else { style(token, syntax) }));
    }
    runs
}

fn style(token: &str, syntax: Syntax) -> Style {
    let is_among = |words: &str| words.split(' ').any(|word| word == token);
    let stem = token.split('.').next().unwrap_or(token);
    let is_numbered = stem.len() <= 5 && stem.ends_with(|c: char| c.is_ascii_digit());
    match syntax {
        _ if token.starts_with(|c: char| c.is_ascii_digit()) => LITERAL,
        Syntax::C if is_among(C_KEYWORDS) => KEYWORD,
        Syntax::C if is_among(C_TYPES) || token.starts_with("__") => MODIFIER,
        Syntax::C if stem.ends_with("Idx") || stem.ends_with("Dim") => REGISTER,
        Syntax::Assembly if token.starts_with('.') => MODIFIER,
        Syntax::Assembly if token.starts_with('%') || is_numbered => REGISTER,
        _ => PLAIN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_told_by_their_look() {
        for (line, word, style) in [
            ("@!p bra.uni L; // go", "bra", KEYWORD),
            ("@!p bra.uni L; // go", "// go", FAINT),
            ("again: add.s32 %r1, %r1, 4;", "%r1", REGISTER),
            ("again: add.s32 %r1, %r1, 4;", "add", KEYWORD),
            ("iadd r0.x___, r1.y, l0.x ; sum", "r0.x___", REGISTER),
            ("iadd r0.x___, r1.y, l0.x ; sum", "; sum", FAINT),
        ] {
            let runs = colour(line, Syntax::Assembly);
            assert!(runs.contains(&(word, style)), "{word} in {line}");
            assert_eq!(runs.iter().map(|run| run.0).collect::<String>(), line);
        }
    }
}
