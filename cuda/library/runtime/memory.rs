//! Allocations, and what is known of a pointer.

use crate::copy::{Extent, Pitched};
use crate::driver::{Pointer, device};
use crate::error::Result;
use crate::ffi::{Handle, Out, require};
use crate::layout::HOST;
use crate::{pool, registry};

/// The start of `cudaPointerAttributes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Attributes {
    kind: u32,
    ordinal: i32,
    on_device: u64,
    on_host: u64,
}

/// `cudaMemLocation` and `CUmemLocation`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Location {
    pub kind: u32,
    pub id: i32,
}

pub const ON_DEVICE: u32 = 1;
const ON_HOST: u32 = 2;
const MANAGED: u32 = 3;

/// The `CUpointer_attribute` of each field of [`Attributes`], and that for being managed.
const QUESTIONS: [u32; 5] = [2, 9, 3, 4, 8];

entered! {
    fn cudaMalloc(address: Out<u64>, bytes: usize) { allocate(address, bytes, || call!(cuMemAlloc_v2(address, bytes))) }
    fn cudaMallocHost(address: Out<u64>, bytes: usize) { pin(address, bytes, 0) }
    fn cudaHostAlloc(address: Out<u64>, bytes: usize, flags: u32) { pin(address, bytes, flags) }
    fn cudaFreeHost(address: u64) { call!(cuMemFreeHost(address)) }
    fn cudaFree(address: u64) { call!(cuMemFree_v2(address)).map(|()| pool::forget(address)) }

    fn cudaMallocManaged(address: Out<u64>, bytes: usize, flags: u32) {
        allocate(address, bytes, || call!(cuMemAllocManaged(address, bytes, flags)))
    }

    fn cudaMallocPitch(address: Out<u64>, pitch: Out<usize>, width: usize, height: usize) {
        address.set(0)?;
        let rows = allocate_rows(width, height)?;
        pitch.set(rows.pitch)?;
        address.set(rows.address)
    }

    fn cudaMalloc3D(solid: Out<Pitched>, extent: Extent) {
        require(!solid.is_null())?;
        let [width, height, depth] = extent.0;
        solid.set(Pitched { height, ..allocate_rows(width, height.saturating_mul(depth))? })
    }

    fn cudaGetSymbolAddress(address: Out<u64>, symbol: Pointer) { address.set(registry::variable(symbol)?.0) }
    fn cudaGetSymbolSize(bytes: Out<usize>, symbol: Pointer) { bytes.set(registry::variable(symbol)?.1) }

    fn cudaPointerGetAttributes(attributes: Out<Attributes>, address: u64) {
        let (mut it, mut is_managed) = (Attributes::default(), 0u32);
        let values: [*mut u8; 5] = [
            (&raw mut it.kind).cast(),
            (&raw mut it.ordinal).cast(),
            (&raw mut it.on_device).cast(),
            (&raw mut it.on_host).cast(),
            (&raw mut is_managed).cast(),
        ];
        call!(cuPointerGetAttributes(5u32, QUESTIONS.as_ptr(), values.as_ptr(), address))?;
        attributes.set(match it.kind {
            0 => Attributes { kind: 0, ordinal: -2, on_device: 0, on_host: address },
            _ if is_managed != 0 => Attributes { kind: MANAGED, ..it },
            HOST => Attributes { on_host: address, ..it },
            _ => it,
        })
    }
}

forwarded! {
    cudaMemGetInfo = cuMemGetInfo_v2(free: Pointer, total: Pointer);
    cudaHostRegister = cuMemHostRegister_v2(address: u64, bytes: usize, flags: u32);
    cudaHostUnregister = cuMemHostUnregister(address: u64);
    cudaHostGetDevicePointer = cuMemHostGetDevicePointer_v2(on_device: Pointer, address: u64, flags: u32);
    cudaHostGetFlags = cuMemHostGetFlags(flags: Pointer, address: u64);
    cudaStreamAttachMemAsync = cuStreamAttachMemAsync(stream: Handle, address: u64, bytes: usize, flags: u32) on stream;
}

#[cfg(cuda13)]
entered! {
    fn cudaMemAdvise(address: u64, bytes: usize, advice: u32, place: Location) { advise(address, bytes, advice, place) }

    fn cudaMemPrefetchAsync["", "_ptsz"](address: u64, bytes: usize, place: Location, flags: u32, stream: Handle) {
        prefetch(address, bytes, place, flags, stream)
    }
}

#[cfg(not(cuda13))]
entered! {
    fn cudaMemAdvise(address: u64, bytes: usize, advice: u32, ordinal: i32) {
        advise(address, bytes, advice, Location::of(ordinal))
    }

    fn cudaMemAdvise["_v2"](address: u64, bytes: usize, advice: u32, place: Location) {
        advise(address, bytes, advice, place)
    }

    fn cudaMemPrefetchAsync["", "_ptsz"](address: u64, bytes: usize, ordinal: i32, stream: Handle) {
        prefetch(address, bytes, Location::of(ordinal), 0, stream)
    }

    fn cudaMemPrefetchAsync["_v2", "_v2_ptsz"](address: u64, bytes: usize, place: Location, flags: u32, stream: Handle) {
        prefetch(address, bytes, place, flags, stream)
    }
}

impl Location {
    #[cfg(not(cuda13))]
    fn of(ordinal: i32) -> Self {
        if ordinal == -1 {
            Self { kind: ON_HOST, id: 0 }
        } else {
            Self { kind: ON_DEVICE, id: ordinal }
        }
    }

    pub fn check(self) -> Result {
        if self.kind == ON_DEVICE {
            device(self.id)
        } else {
            require((ON_HOST..=4).contains(&self.kind))
        }
    }
}

fn advise(address: u64, bytes: usize, advice: u32, place: Location) -> Result {
    // The other kinds of advice ignore the place.
    if matches!(advice, 3 | 5 | 6) {
        place.check()?;
    }
    call!(cuMemAdvise_v2(address, bytes, advice, place))
}

fn prefetch(address: u64, bytes: usize, place: Location, flags: u32, stream: Handle) -> Result {
    place.check()?;
    call!(cuMemPrefetchAsync_v2(address, bytes, place, flags, stream))
}

/// The runtime gives null for no bytes, which the driver refuses.
fn allocate(address: Out<u64>, bytes: usize, allocate: impl FnOnce() -> Result) -> Result {
    address.set(0)?;
    if bytes == 0 { Ok(()) } else { allocate() }
}

fn pin(address: Out<u64>, bytes: usize, flags: u32) -> Result {
    require(flags < 8)?;
    allocate(address, bytes, || call!(cuMemHostAlloc(address, bytes, flags)))
}

fn allocate_rows(width: usize, height: usize) -> Result<Pitched> {
    let mut rows = Pitched { address: 0, pitch: 0, width, height };
    if width > 0 && height > 0 {
        call!(cuMemAllocPitch_v2(
            &raw mut rows.address,
            &raw mut rows.pitch,
            width,
            height,
            16u32
        ))?;
    }
    Ok(rows)
}
