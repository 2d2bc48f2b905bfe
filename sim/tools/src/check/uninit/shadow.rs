//! Where taints are kept: beside registers, and beside memory.

use std::ops::Range;

use warpstep_engine::{LaneMask, MAX_LANES};
use warpstep_uop::Reg;

use super::taint::{Origin, Taint};
use crate::check::sparse::{CHUNK_WORDS, Sparse};

/// The registers of one call.
#[derive(Default)]
pub struct Registers {
    /// For each, the lanes in which it is tainted. Mostly these are all that is looked at.
    tainted: Vec<u64>,
    /// How it is tainted there. With no entry, it has never been written.
    details: Vec<Option<Box<[Taint; MAX_LANES]>>>,
}

impl Registers {
    pub fn new(count: usize, are_unwritten: bool) -> Self {
        Self { tainted: vec![if are_unwritten { u64::MAX } else { 0 }; count], details: Vec::new() }
    }

    #[inline]
    pub fn tainted(&self, reg: Reg) -> u64 {
        self.tainted[reg.0 as usize]
    }

    pub fn get(&self, reg: Reg, lane: usize) -> Taint {
        match self.details.get(reg.0 as usize) {
            _ if !LaneMask(self.tainted(reg)).contains(lane) => Taint::CLEAN,
            Some(Some(lanes)) => lanes[lane],
            _ => Taint::UNWRITTEN,
        }
    }

    #[inline]
    pub fn clear(&mut self, reg: Reg, lanes: u64) {
        self.tainted[reg.0 as usize] &= !lanes;
    }

    pub fn set(&mut self, reg: Reg, lane: usize, taint: Taint) {
        if taint.is_clean() {
            return self.clear(reg, 1 << lane);
        }
        self.tainted[reg.0 as usize] |= 1 << lane;
        self.details.resize_with(self.tainted.len(), || None);
        let lanes = &mut self.details[reg.0 as usize];
        lanes.get_or_insert_with(|| Box::new([Taint::UNWRITTEN; MAX_LANES]))[lane] = taint;
    }
}

/// One memory, word by word.
#[derive(Default)]
pub struct Words {
    chunks: Sparse<[(u32, Origin); CHUNK_WORDS]>,
    /// The words that are unwritten to begin with.
    blank: Vec<Range<u64>>,
}

impl Words {
    pub fn new(blank: Vec<Range<u64>>) -> Self {
        Self { chunks: Sparse::default(), blank }
    }

    pub fn all_blank() -> Self {
        Self::new(std::iter::once(0..u64::MAX).collect())
    }

    #[inline]
    pub fn is_clean(&self) -> bool {
        self.blank.is_empty() && self.chunks.is_empty()
    }

    #[inline]
    pub fn get(&mut self, word: u64) -> Taint {
        let (bits, origin) = match self.chunks.get(word) {
            Some(chunk) => chunk[word as usize % CHUNK_WORDS],
            None => first_state(&self.blank, word),
        };
        Taint { bits: bits.into(), origin }
    }

    /// Changes the bits of a word that are in `field`.
    #[inline]
    pub fn set(&mut self, word: u64, field: u32, taint: Taint) {
        let (old, new) = (self.get(word), taint.map(|bits| bits & u64::from(field)));
        if old.is_clean() && new.is_clean() {
            return;
        }
        let Taint { bits, origin } = new.or(old.map(|bits| bits & u64::from(!field)));
        let fill = || [first_state(&self.blank, word); CHUNK_WORDS];
        self.chunks.get_or_insert(word, fill)[word as usize % CHUNK_WORDS] = (bits as u32, origin);
    }
}

fn first_state(blank: &[Range<u64>], word: u64) -> (u32, Origin) {
    (if blank.iter().any(|range| range.contains(&word)) { u32::MAX } else { 0 }, Origin::UNREAD)
}
