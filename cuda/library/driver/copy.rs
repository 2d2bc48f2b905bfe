//! Copies and fills. Every copy becomes a [`Transfer`], and every fill a [`Fill`].

use crate::error::{Error, Result};
use crate::ffi::{Handle, In, require};
use crate::layout::{ARRAY, DEVICE, End, HOST, Transfer, UNIFIED};
use crate::state::Driver;
use crate::stream::{Work, submit};
use crate::system::Span;

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Fill {
    address: u64,
    pitch: usize,
    value: u32,
    element_bytes: u32,
    width: usize,
    height: usize,
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy)]
struct FlatTransfer {
    ends: [FlatEnd; 2],
    width: usize,
    height: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct FlatEnd {
    x: usize,
    y: usize,
    memory: u32,
    host: u64,
    device: u64,
    array: Handle,
    pitch: usize,
}

/// Exports a call twice: for the default stream, and with a stream as its last argument.
macro_rules! queued {
    ($($name:ident $suffixes:tt $async:ident $async_suffixes:tt ($($param:ident: $ty:ty),*) => $work:expr;)*) => {
        api! {$(
            fn $name $suffixes ($($param: $ty),*) { submit(0, $work) }
            fn $async $async_suffixes ($($param: $ty,)* stream: Handle) { submit(stream, $work) }
        )*}
    };
}

queued! {
    cuMemcpy["", "_ptds"] cuMemcpyAsync["", "_ptsz"]
        (to: u64, from: u64, bytes: usize) => line(End::new(UNIFIED, to), End::new(UNIFIED, from), bytes);
    cuMemcpyPeer["", "_ptds"] cuMemcpyPeerAsync["", "_ptsz"]
        (to: u64, _to_context: Handle, from: u64, _from_context: Handle, bytes: usize)
        => line(End::new(DEVICE, to), End::new(DEVICE, from), bytes);
    cuMemcpyHtoD["_v2", "_v2_ptds"] cuMemcpyHtoDAsync["_v2", "_v2_ptsz"]
        (to: u64, from: u64, bytes: usize) => line(End::new(DEVICE, to), End::new(HOST, from), bytes);
    cuMemcpyDtoH["_v2", "_v2_ptds"] cuMemcpyDtoHAsync["_v2", "_v2_ptsz"]
        (to: u64, from: u64, bytes: usize) => line(End::new(HOST, to), End::new(DEVICE, from), bytes);
    cuMemcpyDtoD["_v2", "_v2_ptds"] cuMemcpyDtoDAsync["_v2", "_v2_ptsz"]
        (to: u64, from: u64, bytes: usize) => line(End::new(DEVICE, to), End::new(DEVICE, from), bytes);
    cuMemcpyHtoA["_v2", "_v2_ptds"] cuMemcpyHtoAAsync["_v2", "_v2_ptsz"]
        (to: u64, offset: usize, from: u64, bytes: usize) => line(array(to, offset), End::new(HOST, from), bytes);
    cuMemcpyAtoH["_v2", "_v2_ptds"] cuMemcpyAtoHAsync["_v2", "_v2_ptsz"]
        (to: u64, from: u64, offset: usize, bytes: usize) => line(End::new(HOST, to), array(from, offset), bytes);
    cuMemcpy2D["_v2", "_v2_ptds", "Unaligned_v2", "Unaligned_v2_ptds"] cuMemcpy2DAsync["_v2", "_v2_ptsz"]
        (transfer: In<FlatTransfer>) => flat(transfer.get()?);
    cuMemcpy3D["_v2", "_v2_ptds", "Peer", "Peer_ptds"] cuMemcpy3D["Async_v2", "Async_v2_ptsz", "PeerAsync", "PeerAsync_ptsz"]
        (transfer: In<Transfer>) => Work::Copy(transfer.get()?);

    cuMemsetD8["_v2", "_v2_ptds"] cuMemsetD8Async["", "_ptsz"]
        (to: u64, value: u8, count: usize) => fill(to, 0, value, count, 1);
    cuMemsetD16["_v2", "_v2_ptds"] cuMemsetD16Async["", "_ptsz"]
        (to: u64, value: u16, count: usize) => fill(to, 0, value, count, 1);
    cuMemsetD32["_v2", "_v2_ptds"] cuMemsetD32Async["", "_ptsz"]
        (to: u64, value: u32, count: usize) => fill(to, 0, value, count, 1);
    cuMemsetD2D8["_v2", "_v2_ptds"] cuMemsetD2D8Async["", "_ptsz"]
        (to: u64, pitch: usize, value: u8, width: usize, height: usize) => fill(to, pitch, value, width, height);
    cuMemsetD2D16["_v2", "_v2_ptds"] cuMemsetD2D16Async["", "_ptsz"]
        (to: u64, pitch: usize, value: u16, width: usize, height: usize) => fill(to, pitch, value, width, height);
    cuMemsetD2D32["_v2", "_v2_ptds"] cuMemsetD2D32Async["", "_ptsz"]
        (to: u64, pitch: usize, value: u32, width: usize, height: usize) => fill(to, pitch, value, width, height);
}

api! {
    fn cuMemcpyDtoA["_v2", "_v2_ptds"](to: u64, offset: usize, from: u64, bytes: usize) {
        submit(0, line(array(to, offset), End::new(DEVICE, from), bytes))
    }

    fn cuMemcpyAtoD["_v2", "_v2_ptds"](to: u64, from: u64, offset: usize, bytes: usize) {
        submit(0, line(End::new(DEVICE, to), array(from, offset), bytes))
    }

    fn cuMemcpyAtoA["_v2", "_v2_ptds"](to: u64, to_offset: usize, from: u64, from_offset: usize, bytes: usize) {
        submit(0, line(array(to, to_offset), array(from, from_offset), bytes))
    }
}

fn array(array: u64, offset: usize) -> End {
    End { origin: [offset, 0, 0], ..End::new(ARRAY, array) }
}

pub fn line(to: End, from: End, bytes: usize) -> Work {
    Work::Copy(Transfer { from, to, extent: [bytes, 1, 1] })
}

fn flat(transfer: FlatTransfer) -> Work {
    let [from, to] = transfer.ends.map(|FlatEnd { x, y, memory, host, device, array, pitch }| {
        End { origin: [x, y, 0], memory, host, device, array, pitch, ..End::default() }
    });
    Work::Copy(Transfer { from, to, extent: [transfer.width, transfer.height, 1] })
}

fn fill<T: Into<u32>>(address: u64, pitch: usize, value: T, width: usize, height: usize) -> Work {
    Work::Fill(Fill {
        address,
        pitch,
        value: value.into(),
        element_bytes: size_of::<T>() as u32,
        width,
        height,
    })
}

/// One end of a copy, from its first byte to its last.
struct Rows {
    span: Span,
    width: usize,
    pitch: usize,
    height: usize,
}

impl Rows {
    fn row(&self, y: usize, z: usize) -> Span {
        self.span.part((z * self.height + y) * self.pitch, self.width)
    }
}

impl Driver {
    pub fn copy(&mut self, Transfer { from, to, extent }: Transfer) -> Result {
        if extent.contains(&0) {
            return Ok(());
        }
        let (from, to) = (self.rows(from, extent)?, self.rows(to, extent)?);
        for z in 0..extent[2] {
            (0..extent[1]).for_each(|y| to.row(y, z).copy_from(from.row(y, z)));
        }
        Ok(())
    }

    pub fn fill(
        &mut self,
        Fill { address, pitch, value, element_bytes, width, height }: Fill,
    ) -> Result {
        require(
            matches!(element_bytes, 1 | 2 | 4) && address.is_multiple_of(element_bytes.into()),
        )?;
        if width == 0 || height == 0 {
            return Ok(());
        }
        let pattern = &value.to_le_bytes()[..element_bytes as usize];
        let extent = [width.saturating_mul(pattern.len()), height, 1];
        let rows = self.rows(End { pitch, ..End::new(DEVICE, address) }, extent)?;
        (0..height).for_each(|y| rows.row(y, 0).fill(pattern));
        Ok(())
    }

    fn rows(&mut self, end: End, extent: [usize; 3]) -> Result<Rows> {
        let limit = [0, 1, 2].map(|axis| end.origin[axis].saturating_add(extent[axis]));
        let (address, pitch, height) = match end.memory {
            HOST => (end.host, end.pitch, end.height),
            DEVICE | UNIFIED => (end.device, end.pitch, end.height),
            ARRAY => {
                let array = self.objects.arrays.get(end.array)?;
                require(limit.iter().zip(array.extent).all(|(&limit, side)| limit <= side))?;
                (array.address, array.extent[0], array.extent[1])
            }
            _ => return Err(Error::INVALID_VALUE),
        };
        require((extent[1] == 1 || extent[0] <= pitch) && (extent[2] == 1 || extent[1] <= height))?;
        // Saturation makes a range that no memory has.
        let offset = |[x, y, z]: [usize; 3]| {
            z.saturating_mul(height).saturating_add(y).saturating_mul(pitch).saturating_add(x)
        };
        let start = address.saturating_add(offset(end.origin) as u64);
        let bytes = offset([extent[0], extent[1] - 1, extent[2] - 1]);
        let is_plain = end.memory == HOST || end.memory == UNIFIED && self.region(start).is_none();
        let span = if is_plain { Span::new(start, bytes) } else { self.span(start, bytes) }?;
        Ok(Rows { span, width: extent[0], pitch, height })
    }
}
