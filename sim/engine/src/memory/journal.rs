//! Versions of global memory, for going back to.
//!
//! A page is noted before its first write after each snapshot. An [`Image`] has a copy of every
//! page that has ever been written, and shares with other images those that are the same in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::cells::Cells;
use super::map::AddressMap;

pub const PAGE_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Journal<'run> {
    pages: Vec<Page<'run>>,
    by_number: FxHashMap<u64, usize>,
    /// The bytes of all copies that are still in use.
    held: Arc<AtomicUsize>,
}

struct Page<'run> {
    cells: Cells<'run>,
    original: Arc<Saved>,
    /// What it holds, unless it has been written since.
    current: Option<Arc<Saved>>,
}

struct Saved {
    bytes: Box<[u8]>,
    held: Arc<AtomicUsize>,
}

/// The contents of the journal's first pages. The later ones had not been written yet.
#[derive(Clone)]
pub struct Image(Vec<Arc<Saved>>);

impl<'run> Journal<'run> {
    /// To be called before a write to a generic address. One that is in no buffer is ignored.
    pub fn note(&mut self, address: u64, map: &AddressMap<'run>) {
        if let Some(&index) = self.by_number.get(&page_number(address)) {
            self.pages[index].current = None;
            return;
        }
        let Some((cells, offset)) = map.range_at(address) else { return };
        // Whatever can be written starts on a page of its own.
        let start = offset - offset % PAGE_BYTES as usize;
        let cells = cells.slice(start, (cells.len() - start).min(PAGE_BYTES as usize));
        self.by_number.insert(page_number(address), self.pages.len());
        self.pages.push(Page { cells, original: Saved::of(cells, &self.held), current: None });
    }

    /// Likewise, for `len` bytes.
    pub fn note_run(&mut self, address: u64, len: u64, map: &AddressMap<'run>) {
        let pages = page_number(address)..=page_number(address + len.saturating_sub(1));
        pages.for_each(|page| self.note(page * PAGE_BYTES, map));
    }

    pub fn image(&mut self) -> Image {
        let copy = |page: &mut Page| {
            Arc::clone(page.current.get_or_insert_with(|| Saved::of(page.cells, &self.held)))
        };
        Image(self.pages.iter_mut().map(copy).collect())
    }

    pub fn restore(&mut self, image: &Image) {
        for (index, page) in self.pages.iter_mut().enumerate() {
            let wanted = image.0.get(index).unwrap_or(&page.original);
            if !page.current.as_ref().is_some_and(|current| Arc::ptr_eq(current, wanted)) {
                page.cells.copy_from(&wanted.bytes);
                page.current = Some(Arc::clone(wanted));
            }
        }
    }

    /// False if nothing wrote near this address between two images of one run.
    pub fn may_differ(&self, address: u64, images: [&Image; 2]) -> bool {
        self.by_number.get(&page_number(address)).is_some_and(|&index| {
            let [a, b] =
                images.map(|image| image.0.get(index).unwrap_or(&self.pages[index].original));
            !Arc::ptr_eq(a, b)
        })
    }

    pub fn held_bytes(&self) -> usize {
        self.held.load(Relaxed)
    }
}

pub fn page_number(address: u64) -> u64 {
    address / PAGE_BYTES
}

impl Image {
    /// Without the copies, which the journal counts.
    pub fn own_bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

impl Saved {
    fn of(cells: Cells, held: &Arc<AtomicUsize>) -> Arc<Self> {
        let mut bytes = vec![0; cells.len()].into_boxed_slice();
        cells.copy_to(&mut bytes);
        held.fetch_add(bytes.len(), Relaxed);
        Arc::new(Self { bytes, held: Arc::clone(held) })
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes.len(), Relaxed);
    }
}
