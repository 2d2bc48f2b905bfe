//! A table of numbers in a `.csv` file, as spreadsheets, NumPy and pandas save one.

use super::{ElementType, Layout, Number};
use crate::counted;

/// What spreadsheets and data frames write for a missing value.
const MISSING: [&str; 4] = ["n/a", "na", "none", "null"];

/// The layout and bytes of a table. With no type, one that has fractions is `F32`.
pub(super) fn read(text: &str, ty: Option<ElementType>) -> Result<(Layout, Vec<u8>), String> {
    let separator = separator(text);
    let mut table = Table { ty: ty.unwrap_or(ElementType::F32), separator, ..Table::EMPTY };
    let mut records = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    // pandas writes a missing value as `""` where a bare one would be an empty row.
    let mut first_missing = None;
    while records.read_record(&mut record).map_err(|error| error.to_string())? {
        let mut cells: Vec<_> = record.iter().map(str::trim).collect();
        cells.retain(|cell| separator != b' ' || !cell.is_empty());
        let width = cells.len();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        let start = record.position().map_or(0, |position| position.byte() as usize);
        if record.len() == 1 && record[0].is_empty() {
            first_missing.get_or_insert(start);
        }
        if cells.first().is_some_and(|first| !is_comment(first)) {
            table.add(&cells, width, start).map_err(|why| on_line(text, start, &why))?;
        }
    }
    if table.rows == 0 {
        return Err("it has no row of numbers".into());
    }
    if let Some(start) = first_missing.filter(|_| table.columns == 1) {
        return Err(on_line(text, start, "a cell is empty"));
    }
    if let Some((start, why)) = table.doubt.take().or(table.grouped.take()) {
        return Err(on_line(text, start, &why));
    }
    if ty.is_none() && !table.has_floats {
        return Err("its whole numbers may be meant as integers or as floats; \
                    give a type, as in `File(\"x.csv\", I32)`"
            .into());
    }
    let columns = (table.columns > 1).then_some(table.columns as u64);
    Ok((Layout::new(table.ty, [table.rows].into_iter().chain(columns).collect()), table.bytes))
}

/// That of the last line of numbers, since a title may hold anything.
fn separator(text: &str) -> u8 {
    let is_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !is_comment(line);
    let line = text.lines().rev().map(str::trim).find(is_data).unwrap_or_default();
    let line = line.replace(",\t", ",");
    b";\t, ".iter().copied().find(|&mark| line.contains(char::from(mark))).unwrap_or(b',')
}

/// Not every `#` starts one: `#N/A` is a missing value.
fn is_comment(text: &str) -> bool {
    text == "#" || text.starts_with("# ")
}

/// A record's `start` is before any empty lines above it.
fn on_line(text: &str, start: usize, why: &str) -> String {
    let (before, after) = text.as_bytes().split_at(start.min(text.len()));
    let empty = after.iter().take_while(|&&byte| byte == b'\n');
    format!("on line {}, {why}", before.iter().chain(empty).filter(|&&b| b == b'\n').count() + 1)
}

struct Table {
    ty: ElementType,
    separator: u8,
    bytes: Vec<u8>,
    rows: u64,
    columns: usize,
    /// The last row above the numbers.
    header: Vec<String>,
    /// Whether there is no header, and the first row is 0, 1, 2 and so on.
    starts_by_counting: bool,
    /// The point or comma in its numbers.
    decimal_mark: Option<char>,
    has_floats: bool,
    /// Another way to read the table that no row has ruled out, and where it arose.
    doubt: Option<(usize, String)>,
    /// Likewise, that commas between thousands have made more columns than the header has.
    grouped: Option<(usize, String)>,
}

impl Table {
    const EMPTY: Self = Self {
        ty: ElementType::F32,
        separator: b',',
        bytes: Vec::new(),
        rows: 0,
        columns: 0,
        header: Vec::new(),
        starts_by_counting: false,
        decimal_mark: None,
        has_floats: false,
        doubt: None,
        grouped: None,
    };

    /// The row's `width` counts the empty cells at its end.
    fn add(&mut self, cells: &[&str], width: usize, start: usize) -> Result<(), String> {
        if self.rows == 0 {
            if self.is_heading(cells) {
                self.header = cells.iter().map(|&cell| cell.into()).collect();
                return Ok(());
            }
            if cells.len() < width && self.header.len() == width {
                return Err("a cell is empty".into());
            }
            self.columns = cells.len();
            self.check_first(cells, start)?;
        }
        // pandas heads unnamed columns with 0, 1, 2 and so on, and spells no float as an integer.
        let is_float = |cell: &&str| matches!(parse(cell), Some(Number::Float(_)));
        if self.rows == 1 && self.starts_by_counting && cells.iter().any(is_float) {
            return Err("the row above may be data or the columns' numbers; \
                        save it with `header=False`, or write its 0 as 0.0"
                .into());
        }
        if !self.may_be_one_number(cells) && self.decimal_mark.is_none() {
            self.doubt = None;
        }
        if !self.may_be_grouped(cells) {
            self.grouped = None;
        }
        for cell in cells {
            let bits = self.number(cell, start)?;
            self.bytes.extend(self.ty.bytes(bits));
        }
        if cells.len() != self.columns {
            let (found, above) = (counted(cells.len(), "value"), self.columns);
            let hint = "; if its commas are decimal, save it with semicolons or points";
            let hint = if self.separator == b',' && !self.has_floats { hint } else { "" };
            return Err(format!("the row has {found}, and those above have {above}{hint}"));
        }
        self.rows += 1;
        Ok(())
    }

    /// Whether a row is a title or a header, and not data with a mistake in it.
    fn is_heading(&self, cells: &[&str]) -> bool {
        let is_number = |text: &str| parse(text).is_some();
        // Such as `1.5f`, or Fortran's `1.5D+00`.
        let is_misspelt = |cell: &str| {
            let parts = cell.trim_start_matches('-').split_once('.');
            parts.is_some_and(|(whole, _)| is_digits(whole)) && !cell.contains(' ')
        };
        let is_word = |cell: &&str| {
            cell.contains(char::is_alphabetic) && !is_number(cell) && !is_misspelt(cell)
        };
        let is_missing = |cell: &&str| {
            MISSING.contains(&&*cell.to_lowercase())
                || *cell == "#N/A"
                || cell.starts_with('#') && cell.ends_with(['!', '?'])
        };
        let has_numbers = match cells {
            // Spaces have split a title into its words.
            [first, ..] if self.separator == b' ' => is_number(first),
            [only] if !self.header.is_empty() => {
                only.split(' ').any(|word| word.contains('.') && is_number(word))
            }
            _ => cells.iter().any(|cell| is_number(cell)),
        };
        !has_numbers && cells.iter().any(is_word) && !cells.iter().all(is_missing)
    }

    fn check_first(&mut self, cells: &[&str], start: usize) -> Result<(), String> {
        let is_named = self.header.len() == cells.len();
        self.starts_by_counting =
            !is_named && cells.iter().enumerate().all(|(at, it)| it.parse::<usize>() == Ok(at));
        let names = if self.header.is_empty() {
            cells.to_vec()
        } else {
            self.header.iter().map(|name| &**name).collect()
        };
        if names.len() == cells.len() && names.iter().rposition(|name| name.is_empty()) == Some(0) {
            return Err("the first column has no name or value, and may be the rows' numbers; \
                        name it, or save the table with `index=False`"
                .into());
        }
        if self.ty.is_float() && !is_named && self.may_be_one_number(cells) {
            let why = format!(
                "`{}` may be two numbers or one with a decimal comma; \
                 add a header of two names, or use decimal points",
                cells.join(",")
            );
            self.doubt = Some((start, why));
        }
        if self.may_be_grouped(cells) {
            let why = format!(
                "the commas of `{}` may set thousands apart; \
                 name every column, or save it without thousands separators",
                cells.join(",")
            );
            self.grouped = Some((start, why));
        }
        Ok(())
    }

    /// Whether the row would fit the header if some of its commas were between thousands.
    fn may_be_grouped(&self, cells: &[&str]) -> bool {
        let is_group = |pair: &&[&str]| {
            let whole = pair[1].split('.').next().unwrap_or_default();
            is_digits(pair[0].trim_start_matches('-')) && whole.len() == 3 && is_digits(whole)
        };
        let fewest = || cells.len() - cells.windows(2).filter(is_group).count();
        self.separator == b','
            && (1..cells.len()).contains(&self.header.len())
            && fewest() <= self.header.len()
    }

    fn may_be_one_number(&self, cells: &[&str]) -> bool {
        let [whole, fraction] = cells else { return false };
        self.separator == b',' && is_digits(whole.trim_start_matches('-')) && is_digits(fraction)
    }

    fn number(&mut self, cell: &str, start: usize) -> Result<u64, String> {
        let literal = cell.replace(',', ".").replace('\u{2212}', "-");
        let number = Number::parse(&literal).ok_or_else(|| match cell {
            "" => "a cell is empty".into(),
            _ if literal.matches('.').count() > 1 || literal.contains(['\u{a0}', '\u{202f}']) => {
                format!("`{cell}` is not a number; save it without thousands separators")
            }
            _ => format!("`{cell}` is not a number"),
        })?;
        if let Some(mark) = cell.chars().find(|c| matches!(c, '.' | ',')) {
            self.note_mark(cell, mark, start)?;
        }
        let Number::Float(value) = number else { return self.ty.parse(&literal) };
        self.has_floats = true;
        // NumPy writes even integers as `1.2e+01`.
        let is_whole = value.fract() == 0.0 && value.abs() < 2f64.powi(53);
        self.ty.parse(&if is_whole && !self.ty.is_float() {
            format!("{value:.0}")
        } else {
            literal
        })
    }

    /// A mark is decimal once one number has it where thousands would not be set apart.
    fn note_mark(&mut self, cell: &str, mark: char, start: usize) -> Result<(), String> {
        let (whole, rest) = cell.trim_start_matches('-').split_once(mark).unwrap_or_default();
        let is_group = (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && is_digits(rest);
        // Only those who separate cells with semicolons put a point between thousands.
        let is_doubtful = is_group && (mark == ',' || self.separator == b';');
        match self.decimal_mark.replace(mark) {
            Some(earlier) if earlier != mark => {
                return Err(format!(
                    "`{cell}` has `{mark}` where earlier numbers have `{earlier}`; \
                     save it with one decimal mark and no thousands separators"
                ));
            }
            None if is_doubtful => {
                let why = format!(
                    "the `{mark}` of `{cell}` may mark decimals or thousands; \
                     save it with another number of decimals, or no thousands separators"
                );
                self.doubt = Some((start, why));
            }
            _ if !is_doubtful => self.doubt = None,
            _ => {}
        }
        Ok(())
    }
}

fn parse(cell: &str) -> Option<Number> {
    Number::parse(&cell.replace(',', "."))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests;
