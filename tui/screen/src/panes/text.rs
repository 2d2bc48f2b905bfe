//! A view of a file, for the program and for its source.

use warpstep_debug::Session;
use warpstep_engine::Location;
use warpstep_uop::{Source, file_name};

use super::marks;
use crate::canvas::{Canvas, Scroll};
use crate::keys::Action;
use crate::syntax::{self, Syntax};
use crate::theme::{CURRENT, FAINT, HERE};

#[derive(Default)]
pub struct TextView {
    rows: Scroll,
    columns: usize,
}

pub struct Page<'a> {
    pub file: &'a Source,
    pub syntax: Syntax,
    /// The line of this file that an instruction is on.
    pub line_of: &'a dyn Fn(Location) -> Option<u32>,
    /// What goes before a line's number in a `break` command.
    pub prefix: String,
}

impl TextView {
    /// Gives the file's name.
    pub fn draw(&mut self, canvas: &mut Canvas, session: &Session, page: &Page) -> String {
        let Page { file, line_of, .. } = *page;
        let end = file.text().len().saturating_sub(1);
        let total = file.line((end..end).into()) as usize;
        let current = session.location();
        let current = current.and_then(line_of).map(|line| line.saturating_sub(1) as usize);
        let top = self.rows.settle(current, canvas.height, total);
        let digits = total.to_string().len();
        for (y, line) in (top as u32 + 1..=total as u32).take(canvas.height).enumerate() {
            let x = canvas.put(2, y, &format!("{line:digits$} "), FAINT);
            let text = file.slice(file.line_span(line)).chars().take(self.columns + canvas.width);
            let text: String =
                text.collect::<String>().replace('\t', "  ").chars().skip(self.columns).collect();
            canvas.put_all(x, y, syntax::colour(&text, page.syntax));
            let location = format!("{}{line}", page.prefix);
            let command = marks::toggle(session, |at| line_of(at) == Some(line), &location);
            canvas.link(0, y, x, Action::run(command));
        }
        for marks::Marker { at, column, mark } in marks::markers(session) {
            let Some(y) = line_of(at).and_then(|line| (line as usize).checked_sub(top + 1)) else {
                continue;
            };
            canvas.put(column, y, mark.0, mark.1);
            if mark == HERE {
                canvas.restyle(2, y, canvas.width, CURRENT);
            }
        }
        file_name(file.name()).into()
    }

    pub fn scroll(&mut self, right: isize, down: isize) {
        self.columns = self.columns.saturating_add_signed(8 * right);
        self.rows.by(down);
    }

    pub fn follow(&mut self) {
        self.columns = 0;
        self.rows.follow();
    }
}
