//! The record of an access to one word.

use warpstep_engine::AccessKind;

use super::threads::LEVELS;

/// What some lanes of a warp did to a word, at one instruction and with no synchronising between.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stamp {
    pub warp: u32,
    /// The time of its block or, while it is in flight, the time of the run when it was issued.
    pub time: u32,
    pub site: Site,
    /// For each byte, one more than the highest lane, and [`NO_LANE`] less the lowest. So both are 0
    /// for a byte that none touched, and adding a lane is taking a maximum.
    highest: [u8; 4],
    lowest: [u8; 4],
}

const NO_LANE: u8 = 64;

impl Stamp {
    /// `bytes` is a mask of whole bytes.
    #[inline]
    pub fn touching(self, bytes: u32, [lowest, highest]: [u8; 2]) -> Self {
        let spread = |value: u8| (u32::from_ne_bytes([value; 4]) & bytes).to_le_bytes();
        Self { highest: spread(highest + 1), lowest: spread(NO_LANE - lowest), ..self }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.highest == [0; 4]
    }

    /// A mask of the bytes that it touched.
    #[inline]
    pub fn bytes(&self) -> u32 {
        ((u32::from_le_bytes(self.highest) + 0x7f7f_7f7f) >> 7 & 0x0101_0101) * 0xff
    }

    /// The lowest and highest lane of each of these bytes that it touched.
    pub fn lanes(&self, bytes: u32) -> impl Iterator<Item = [u8; 2]> {
        let (Self { lowest, highest, .. }, bytes) = (*self, self.bytes() & bytes);
        let touched = (0..4).filter(move |byte| bytes >> (8 * byte) & 1 != 0);
        touched.map(move |byte| [NO_LANE - lowest[byte], highest[byte] - 1])
    }

    #[inline]
    pub fn forget(&mut self, bytes: u32) {
        for lanes in [&mut self.highest, &mut self.lowest] {
            *lanes = (u32::from_le_bytes(*lanes) & !bytes).to_le_bytes();
        }
    }

    /// Takes in the lanes of another, if that is all that they differ in.
    #[inline]
    pub fn absorb(&mut self, other: &Self) -> bool {
        let is_alike = (self.warp, self.time, self.site) == (other.warp, other.time, other.site);
        for byte in (0..4).filter(|_| is_alike) {
            self.highest[byte] = self.highest[byte].max(other.highest[byte]);
            self.lowest[byte] = self.lowest[byte].max(other.lowest[byte]);
        }
        is_alike
    }
}

/// An instruction's number in the module, and how it accesses memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site(u32);

/// A set of ways to access memory: loads and writes, each weak, narrow or wide in scope.
pub type Classes = u8;

const WEAK_LOAD: Classes = 1;
const WEAK_WRITE: Classes = 1 << 1;
const NARROW_LOAD: Classes = 1 << 2;
const NARROW_WRITE: Classes = 1 << 3;
const WIDE_LOAD: Classes = 1 << 4;
const WIDE_WRITE: Classes = 1 << 5;
const WRITES: Classes = WEAK_WRITE | NARROW_WRITE | WIDE_WRITE;
const LOADS: Classes = WEAK_LOAD | NARROW_LOAD | WIDE_LOAD;

impl Site {
    const CLASS: u32 = 0b111;
    const CLUSTER_SCOPE: u32 = 1 << 3;
    const ATOMIC: u32 = 1 << 4;
    const ASYNCHRONOUS: u32 = 1 << 5;
    const IN_FLIGHT: u32 = 1 << 6;
    const INSTRUCTION_SHIFT: u32 = 7;

    /// `level` is that of a strong access's scope.
    pub fn new(instruction: u32, kind: AccessKind, level: Option<usize>, in_flight: bool) -> Self {
        let strength = level.map_or(0, |level| if level == LEVELS - 1 { 2 } else { 1 });
        let flag = |holds: bool, flags: u32| if holds { flags } else { 0 };
        Self(
            instruction << Self::INSTRUCTION_SHIFT
                | (2 * strength + u32::from(kind != AccessKind::Load))
                | flag(level == Some(1), Self::CLUSTER_SCOPE)
                | flag(kind == AccessKind::Atomic, Self::ATOMIC)
                | flag(in_flight, Self::ASYNCHRONOUS | Self::IN_FLIGHT),
        )
    }

    pub fn instruction(self) -> u32 {
        self.0 >> Self::INSTRUCTION_SHIFT
    }

    #[inline]
    pub fn class(self) -> Classes {
        1 << (self.0 & Self::CLASS)
    }

    /// The classes that it can race with.
    #[inline]
    pub fn rivals(self) -> Classes {
        let wide = if self.level() == Some(LEVELS - 1) { WIDE_LOAD | WIDE_WRITE } else { 0 };
        (if self.class() & WRITES != 0 { LOADS | WRITES } else { WRITES }) & !wide
    }

    #[inline]
    pub fn is_weak_write(self) -> bool {
        self.class() == WEAK_WRITE
    }

    #[inline]
    pub fn level(self) -> Option<usize> {
        match self.class() {
            WEAK_LOAD | WEAK_WRITE => None,
            WIDE_LOAD | WIDE_WRITE => Some(LEVELS - 1),
            _ => Some((self.0 & Self::CLUSTER_SCOPE != 0).into()),
        }
    }

    pub fn kind(self) -> AccessKind {
        match self.class() & WRITES {
            0 => AccessKind::Load,
            _ if self.0 & Self::ATOMIC != 0 => AccessKind::Atomic,
            _ => AccessKind::Store,
        }
    }

    pub fn is_asynchronous(self) -> bool {
        self.0 & Self::ASYNCHRONOUS != 0
    }

    #[inline]
    pub fn is_in_flight(self) -> bool {
        self.0 & Self::IN_FLIGHT != 0
    }

    pub fn landed(self) -> Self {
        Self(self.0 & !Self::IN_FLIGHT)
    }
}
