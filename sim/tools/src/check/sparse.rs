//! Shadow memory: a value for each word, stored only near the words that are used.

use rustc_hash::FxHashMap;

/// The words that are stored together. Few, so that scattered accesses cost little.
pub const CHUNK_WORDS: usize = 16;
const PAGE_CHUNKS: usize = 256;

type Page<C> = Box<[Option<Box<C>>; PAGE_CHUNKS]>;

/// A `C` for each chunk of words.
pub struct Sparse<C> {
    pages: Vec<Page<C>>,
    directory: FxHashMap<u64, usize>,
    /// The number and position of the page that was used last.
    latest: (u64, usize),
}

impl<C> Default for Sparse<C> {
    fn default() -> Self {
        Self { pages: Vec::new(), directory: FxHashMap::default(), latest: (u64::MAX, 0) }
    }
}

impl<C> Sparse<C> {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// The chunk that has a word, if it is stored.
    #[inline]
    pub fn get(&mut self, word: u64) -> Option<&mut C> {
        let (page, chunk) = split(word);
        if self.latest.0 != page {
            self.latest = (page, *self.directory.get(&page)?);
        }
        self.pages[self.latest.1][chunk].as_deref_mut()
    }

    #[inline]
    pub fn get_or_insert(&mut self, word: u64, new: impl FnOnce() -> C) -> &mut C {
        let (page, chunk) = split(word);
        if self.latest.0 != page {
            self.turn_to(page);
        }
        self.pages[self.latest.1][chunk].get_or_insert_with(|| Box::new(new()))
    }

    fn turn_to(&mut self, page: u64) {
        let position = *self.directory.entry(page).or_insert(self.pages.len());
        if position == self.pages.len() {
            self.pages.push(Box::new([const { None }; PAGE_CHUNKS]));
        }
        self.latest = (page, position);
    }
}

#[inline]
fn split(word: u64) -> (u64, usize) {
    let chunk = word / CHUNK_WORDS as u64;
    (chunk / PAGE_CHUNKS as u64, chunk as usize % PAGE_CHUNKS)
}

/// Each word that some bytes lie in, with a mask of its bytes that are among them.
#[inline]
pub fn words(address: u64, size: u32) -> impl Iterator<Item = (u64, u32)> {
    let (first, skipped) = (address / 4, (address % 4) as u32);
    (0..(skipped + size).div_ceil(4)).map(move |index| {
        let from = if index == 0 { skipped } else { 0 };
        let to = (skipped + size - 4 * index).min(4);
        (first + u64::from(index), (u32::MAX << (8 * from)) & (u32::MAX >> (32 - 8 * to)))
    })
}
