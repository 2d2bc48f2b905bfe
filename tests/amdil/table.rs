//! Runs tables of IL. A row is instructions parted by `|`, `=>`, and what `r0` must then hold:
//!
//! ```text
//! iadd r0, {1 2}, {3}          => 4 5
//! mov r0, vTidInGrp            => @5 5 0
//! mov r0, g[99]                => stops: Fault(OutOfBounds)
//! ```
//!
//! - `{1 2}` is an input, whose last value fills the rest. Each row runs with its inputs in a
//!   constant buffer and again with them as literals.
//! - A value is an integer, a float such as `1.0`, `inf` or `nan`, or a double such as `d1.5`,
//!   which is two words. Bits are compared exactly, but `~0.5` allows an error of 1 in 10⁶.
//! - The result must hold in every thread or, after `@5`, in thread 5.
//! - A line that ends in `\` goes on in the next.

use crate::common::check_rows;
use crate::machine::Machine;

#[derive(Clone, Copy)]
pub struct Table {
    /// Declarations, functions and macros, which come after main.
    pub items: &'static str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

pub const ONE_THREAD: Table = Table { items: "", grid: [1; 3], block: [1; 3] };

#[track_caller]
pub fn check(rows: &str) {
    ONE_THREAD.check(rows);
}

impl Table {
    /// Runs every row, and reports all that fail.
    #[track_caller]
    pub fn check(self, rows: &str) {
        check_rows(rows, |row| self.row(row));
    }

    fn row(self, row: &str) -> Result<(), String> {
        let (code, wanted) = row.split_once("=> ").ok_or("expected `=>` and a result")?;
        let threads: u32 = self.grid.iter().chain(&self.block).product();
        for as_literals in [false, true] {
            let (program, inputs) = self.program(code, as_literals);
            let slots = &[("cb9", &inputs[..]), ("uav9", &vec![0; 4 * threads as usize])];
            let machine = Machine { grid: self.grid, block: self.block, slots };
            match (machine.run(&program, "uav9"), wanted.strip_prefix("stops: ")) {
                (Ok(found), None) => compare(&found, wanted)?,
                (Ok(_), Some(_)) => return Err("did not stop".into()),
                (Err(cause), Some(stop)) if cause.starts_with(stop) => {}
                (Err(cause), _) => return Err(cause),
            }
        }
        Ok(())
    }

    /// A program that runs `code` and stores each thread's `r0`, and the words of its inputs.
    fn program(self, code: &str, as_literals: bool) -> (String, Vec<u32>) {
        let mut parts = code.split('{');
        let (mut body, mut literals) = (parts.next().unwrap().to_owned(), String::new());
        let mut inputs = Vec::new();
        for (index, part) in parts.enumerate() {
            let (values, rest) = part.split_once('}').expect("an input should end with `}`");
            let values: Vec<_> = values.split_whitespace().flat_map(words).collect();
            let input @ [x, y, z, w] = [0, 1, 2, 3].map(|slot| values[slot.min(values.len() - 1)]);
            inputs.extend(input);
            literals += &format!("dcl_literal l{index}, {x}, {y}, {z}, {w}\n");
            body += &if as_literals { format!("l{index}") } else { format!("cb9[{index}]") };
            body += rest;
        }
        let program = format!(
            "il_cs_2_0 | {literals} {body} | dcl_literal l99, 16, 0, 0, 0
            umul r99, vAbsTidFlat.x, l99 | uav_raw_store_id(9) mem0, r99, r0
            endmain | {} | end",
            self.items
        );
        (program.replace('|', "\n"), inputs)
    }
}

pub fn halves(value: f64) -> [u32; 2] {
    [value.to_bits() as u32, (value.to_bits() >> 32) as u32]
}

fn words(value: &str) -> Vec<u32> {
    if let Some(double) = value.strip_prefix('d') {
        return halves(double.parse().unwrap()).into();
    }
    vec![match (value.strip_prefix("0x"), value.parse::<i64>()) {
        (Some(digits), _) => u32::from_str_radix(digits, 16).unwrap(),
        (_, Ok(integer)) => integer as u32,
        _ if value == "nan" => 0x7fff_ffff,
        _ => value.parse::<f32>().unwrap().to_bits(),
    }]
}

fn compare(found: &[u32], wanted: &str) -> Result<(), String> {
    let mut values = wanted.split_whitespace().peekable();
    let only = values.next_if(|it| it.starts_with('@')).map(|it| it[1..].parse().unwrap());
    let wanted: Vec<_> = values
        .flat_map(|it| words(it.trim_start_matches('~')).into_iter().zip([it.starts_with('~'); 2]))
        .collect();
    let holds = |(&found, &(wanted, roughly)): (&u32, &(u32, bool))| {
        let ratio = f32::from_bits(found) / f32::from_bits(wanted);
        found == wanted || (roughly && (ratio - 1.0).abs() <= 1e-6)
    };
    let threads: Vec<_> = found.chunks(4).collect();
    let mut checked = only.map_or(0..threads.len(), |thread: usize| thread..thread + 1);
    match checked.find(|&thread| !threads[thread].iter().zip(&wanted).all(holds)) {
        Some(thread) => Err(format!("r0 is {:x?} in thread {thread}", threads[thread])),
        None => Ok(()),
    }
}

#[test]
fn a_wrong_row_fails() {
    for row in [
        "mov r0, {1} => 1 2",
        "mov r0, {-0.0} => 0.0",
        "mov r0, {1.0} => ~1.001",
        "mov r0, g[99] => 0",
        "mov r0, {1} => stops: Fault(OutOfBounds)",
    ] {
        assert!(ONE_THREAD.row(row).is_err(), "{row}");
    }
}
