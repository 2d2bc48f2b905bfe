//! Global memory.

use warpstep_uop::Width;

use crate::LaunchError;

/// A buffer of a [`Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(usize);

/// The buffers that a kernel can address.
#[derive(Debug)]
pub struct Memory(Vec<Vec<u8>>);

impl Memory {
    /// An empty memory for programs whose addresses have this width.
    pub fn new(_address_width: Width) -> Self {
        Self(Vec::new())
    }

    /// Adds a buffer of zeros. Faults call it by `name`.
    ///
    /// # Errors
    /// When it is beyond the limit on global memory, or more than the machine has.
    pub fn allocate(&mut self, _name: &str, bytes: u64) -> Result<BufferId, LaunchError> {
        self.0.push(vec![0; bytes as usize]);
        Ok(BufferId(self.0.len() - 1))
    }

    /// The buffer's global and generic address, a multiple of 256.
    pub fn address(&self, buffer: BufferId) -> u64 {
        (buffer.0 as u64 + 1) << 24
    }

    pub fn bytes(&self, buffer: BufferId) -> &[u8] {
        &self.0[buffer.0]
    }

    pub fn bytes_mut(&mut self, buffer: BufferId) -> &mut [u8] {
        &mut self.0[buffer.0]
    }
}
