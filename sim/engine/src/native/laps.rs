//! Loops that a few lanes are left in, each with its own number of laps to go.
//!
//! Taking such a loop a lap at a time pays for a whole warp's turn to move two or three lanes. If
//! the loop is one region, nothing in it writes memory or waits, so each lane can as well run all
//! its laps alone. The warp then counts as many laps as its slowest lane.
//!
//! That is the same run as long as no lane stops early and the scheduler has no say meanwhile. If
//! either fails, the registers are put back, and the loop is taken the long way.

use super::code::Code;
use crate::rows::{Page, Place, Registers};
use crate::simd::Portable;
use crate::step::{Lanes, Laps};

/// It may fail this often, and once more in so many tries, before it gives up for good.
const TOLERANCE: u64 = 16;

pub struct Loop {
    code: Code,
    /// The places in the frame that it writes, and a frame to keep their old values in.
    outputs: Vec<Place>,
    backup: Vec<Page>,
    tries: u64,
    failures: u64,
}

impl Loop {
    pub fn new(code: Code, outputs: &[Place], frame_pages: usize) -> Self {
        let outputs = outputs.iter().copied().filter(|place| !place.slot.is_in_pool()).collect();
        Self { code, outputs, backup: vec![Page::default(); frame_pages], tries: 0, failures: 0 }
    }

    /// Runs it to its end, if no lane needs more than `most` laps.
    pub fn run(&mut self, lanes: &mut Lanes, most: u64) -> Option<Laps> {
        if self.failures > TOLERANCE + self.tries / TOLERANCE {
            return None;
        }
        let mut backup = Registers::new(&mut self.backup, &mut [], u32::MAX);
        self.outputs.iter().for_each(|&it| backup.copy::<Portable>(it, &lanes.registers, it));
        self.tries += 1;
        *self.code.tally() = [most, 0, 0, 0];
        if self.code.call(lanes) == 0 {
            let [_, longest, total, _] = *self.code.tally();
            return Some(Laps { longest, total });
        }
        self.outputs.iter().for_each(|&it| lanes.registers.copy::<Portable>(it, &backup, it));
        self.failures += 1;
        None
    }
}
