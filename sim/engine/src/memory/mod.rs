//! The simulated memories, and the addresses that lead to them.

pub(crate) mod cells;
pub(crate) mod heap;
pub(crate) mod journal;
pub(crate) mod layout;
pub(crate) mod local;
pub(crate) mod map;

use warpstep_uop::{Width, limits};

use crate::LaunchError;
use cells::Storage;

/// A buffer of a [`Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(usize);

/// The buffers that a kernel can address.
#[derive(Debug)]
pub struct Memory {
    buffers: Vec<Buffer>,
    addresses: GlobalAddresses,
}

#[derive(Debug)]
struct Buffer {
    name: String,
    address: u64,
    storage: Storage,
}

impl Memory {
    /// An empty memory for programs whose addresses have this width.
    pub fn new(address_width: Width) -> Self {
        Self { buffers: Vec::new(), addresses: GlobalAddresses::new(address_width) }
    }

    /// Adds a buffer of zeros. Faults call it by `name`.
    ///
    /// # Errors
    /// When it is beyond the limit on global memory, or more than the machine has.
    pub fn allocate(&mut self, name: &str, bytes: u64) -> Result<BufferId, LaunchError> {
        let address = self.addresses.reserve(name, bytes)?;
        let storage = Storage::zeroed(name, bytes)?;
        self.buffers.push(Buffer { name: name.into(), address, storage });
        Ok(BufferId(self.buffers.len() - 1))
    }

    /// The buffer's global and generic address, a multiple of 256.
    pub fn address(&self, buffer: BufferId) -> u64 {
        self.buffers[buffer.0].address
    }

    pub fn bytes(&self, buffer: BufferId) -> &[u8] {
        self.buffers[buffer.0].storage.bytes()
    }

    pub fn bytes_mut(&mut self, buffer: BufferId) -> &mut [u8] {
        self.buffers[buffer.0].storage.bytes_mut()
    }
}

/// Hands out global addresses, far enough apart that an overrun lands in no neighbour.
#[derive(Clone, Debug)]
struct GlobalAddresses {
    width: Width,
    next: u64,
    total: u64,
}

impl GlobalAddresses {
    fn new(width: Width) -> Self {
        Self { width, next: map::Windows::new(width).global, total: 0 }
    }

    fn reserve(&mut self, name: &str, bytes: u64) -> Result<u64, LaunchError> {
        limits::GLOBAL_BYTES.check(self.total.saturating_add(bytes))?;
        // With 64 bits, that is further than any 32-bit index into an array of vectors can reach.
        let gap = if self.width == Width::B64 { 1 << 38 } else { 1 << 22 };
        let address = self.next;
        if address.saturating_add(bytes + 2 * gap) >= self.width.mask() {
            let bits = self.width.bits();
            return Err(LaunchError::Mismatch(format!(
                "`{name}` does not fit in the addresses of a {bits}-bit program"
            )));
        }
        self.next = (address + bytes + gap).next_multiple_of(gap);
        self.total += bytes;
        Ok(address)
    }
}
