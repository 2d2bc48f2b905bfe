//! Where the present lies in the run.

use warpstep_debug::Session;

use crate::canvas::{Canvas, grouped};
use crate::keys::Action;
use crate::theme::{ACCENT, FAINT, PLAIN, STRONG};

#[derive(Clone, Copy, Default)]
pub struct Timeline {
    time: u64,
    furthest: u64,
    end: Option<u64>,
}

impl Timeline {
    pub fn of(session: &Session) -> Self {
        let history = session.history();
        Self { time: history.time(), furthest: history.furthest(), end: history.end() }
    }

    pub fn at(self, time: u64) -> Self {
        Self { time, furthest: self.furthest.max(time), ..self }
    }

    pub fn draw(self, canvas: &mut Canvas) {
        // While the end is unknown, the scale doubles now and then, to leave room ahead.
        let span = self.end.unwrap_or((self.furthest + 32).next_power_of_two()).max(1);
        let digits = grouped(span).len();
        let time = format!("{:>digits$} ", grouped(self.time));
        let left = canvas.put_all(1, 0, [("time ", FAINT), (&time, STRONG)]);
        let end = format!(" {} ", self.end.map_or("?".into(), grouped));
        let last = canvas.width.saturating_sub(left + end.len() + 1).max(1);
        let column = |time: u64| (u128::from(time) * last as u128 / u128::from(span)) as usize;
        let (now, seen) = (column(self.time), column(self.furthest));
        for x in 0..=last {
            let (symbol, style) = match x {
                _ if x < now => ("━", ACCENT),
                _ if x == now => ("●", ACCENT),
                _ if x <= seen => ("─", PLAIN),
                _ => ("┄", FAINT),
            };
            canvas.put(left + x, 0, symbol, style);
            let time = (x as u128 * u128::from(span)).div_ceil(last as u128);
            canvas.link(left + x, 0, 1, Action::run(format!("goto {time}")));
        }
        canvas.put(left + last + 1, 0, &end, FAINT);
    }
}
