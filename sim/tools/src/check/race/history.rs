//! The earlier accesses to each word that a later one could still race with.

use super::stamp::{Classes, Stamp};
use crate::check::sparse::{CHUNK_WORDS, Sparse};

/// The most stamps that a word has beyond its own two, unless one more is of a new class.
const CROWD: usize = 32;

/// The most bytes of those in one memory.
const CROWD_BYTES: usize = 128 << 20;

#[derive(Default)]
pub struct History {
    chunks: Sparse<Chunk>,
    crowds: Crowds,
}

#[derive(Default)]
struct Chunk {
    cells: [Cell; CHUNK_WORDS],
    is_written: bool,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The second is the latest, unless that is a store that has replaced all others.
    stamps: [Stamp; 2],
    /// One more than the index of its crowd, or 0.
    crowd: u32,
}

#[derive(Default)]
struct Crowds {
    all: Vec<Crowd>,
    bytes: usize,
}

#[derive(Default)]
struct Crowd {
    stamps: Vec<Stamp>,
    classes: Classes,
}

/// The history of one word.
pub struct Word<'a> {
    cell: &'a mut Cell,
    crowds: &'a mut Crowds,
    is_written: bool,
}

impl History {
    #[inline]
    pub fn word(&mut self, word: u64, writes: bool) -> Word<'_> {
        let chunk = self.chunks.get_or_insert(word, Chunk::default);
        chunk.is_written |= writes;
        let cell = &mut chunk.cells[word as usize % CHUNK_WORDS];
        Word { cell, crowds: &mut self.crowds, is_written: chunk.is_written }
    }
}

impl Word<'_> {
    /// Its stamps of some classes that have any of some bytes.
    #[inline]
    pub fn stamps(&self, classes: Classes, bytes: u32) -> impl Iterator<Item = &Stamp> {
        let crowd = self.crowds.all.get((self.cell.crowd as usize).wrapping_sub(1));
        let crowd = crowd.filter(|it| it.classes & classes != 0).map_or(&[][..], |it| &it.stamps);
        let is_wanted =
            move |it: &&Stamp| it.site.class() & classes != 0 && it.bytes() & bytes != 0;
        self.cell.stamps.iter().chain(crowd).filter(is_wanted)
    }

    pub fn stamps_mut(&mut self) -> impl Iterator<Item = &mut Stamp> {
        let crowd = self.crowds.all.get_mut((self.cell.crowd as usize).wrapping_sub(1));
        self.cell.stamps.iter_mut().chain(crowd.into_iter().flat_map(|crowd| &mut crowd.stamps))
    }

    /// Records a store, and forgets all else about its bytes.
    #[inline]
    pub fn replace(&mut self, new: Stamp) {
        let bytes = new.bytes();
        self.cell.stamps.iter_mut().for_each(|stamp| stamp.forget(bytes));
        if let Some(crowd) = self.crowd() {
            crowd.retain(|stamp| {
                stamp.forget(bytes);
                !stamp.is_empty()
            });
        }
        let first = &mut self.cell.stamps[0];
        if first.is_empty() {
            *first = new;
        } else if !first.absorb(&new) {
            self.add(new, |_| false);
        }
    }

    /// Records an access beside the others. `precedes` says whether an old one is ordered before
    /// it. Such a one is forgotten if all that could race with it would race with the new one too.
    #[inline]
    pub fn add(&mut self, new: Stamp, precedes: impl Fn(&Stamp) -> bool) {
        let is_spent = |old: &Stamp| {
            old.is_empty()
                || old.site.class() == new.site.class()
                    && old.site.level() >= new.site.level()
                    && old.bytes() & !new.bytes() == 0
                    && precedes(old)
        };
        let [first, latest] = &mut self.cell.stamps;
        if latest.absorb(&new) {
            return;
        }
        let displaced = std::mem::replace(latest, new);
        if is_spent(&displaced) {
            return;
        }
        if is_spent(first) {
            *first = displaced;
        } else if !self.keep(displaced, is_spent) {
            // With barriers alone, whatever is ordered after the two that are furthest apart is
            // ordered after the third.
            let [first, latest] = &mut self.cell.stamps;
            if first.site.class() == displaced.site.class()
                && first.warp ^ latest.warp <= displaced.warp ^ latest.warp
            {
                *first = displaced;
            }
        }
    }

    /// Puts a stamp in the crowd, if it can. Input that nothing writes needs none.
    fn keep(&mut self, stamp: Stamp, is_spent: impl Fn(&Stamp) -> bool) -> bool {
        let Crowds { all, bytes } = &mut *self.crowds;
        if self.cell.crowd == 0 {
            if !self.is_written || *bytes >= CROWD_BYTES {
                return false;
            }
            all.push(Crowd::default());
            *bytes += 2 * size_of::<Crowd>();
            self.cell.crowd = all.len() as u32;
        }
        let crowd = &mut all[self.cell.crowd as usize - 1];
        if crowd.stamps.last().is_some_and(&is_spent) {
            crowd.retain(|old| !is_spent(old));
        }
        let (len, capacity) = (crowd.stamps.len(), crowd.stamps.capacity());
        let is_full = len >= CROWD || len == capacity && *bytes >= CROWD_BYTES;
        if is_full && crowd.classes & stamp.site.class() != 0 {
            return false;
        }
        crowd.stamps.push(stamp);
        crowd.classes |= stamp.site.class();
        *bytes += (crowd.stamps.capacity() - capacity) * size_of::<Stamp>();
        true
    }

    fn crowd(&mut self) -> Option<&mut Crowd> {
        self.crowds.all.get_mut((self.cell.crowd as usize).wrapping_sub(1))
    }
}

impl Crowd {
    fn retain(&mut self, keep: impl FnMut(&mut Stamp) -> bool) {
        self.stamps.retain_mut(keep);
        self.classes = self.stamps.iter().fold(0, |all, stamp| all | stamp.site.class());
    }
}
