//! Batches of copies. Their attributes only let a driver reorder them.

use crate::copy::line;
use crate::error::{Error, Result};
use crate::ffi::{Handle, In, Out, require};
use crate::layout::{ARRAY, End, Transfer, UNIFIED};
use crate::state::driver;
use crate::stream::{Work, submit};

/// `CUDA_MEMCPY3D_BATCH_OP`, which counts in texels if either end is an array.
#[repr(C)]
#[derive(Clone, Copy)]
struct Operation {
    ends: [Operand; 2],
    extent: [usize; 3],
    attributes: [u32; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Operand {
    kind: u32,
    place: u64,
    /// The length of a pointer's rows and the height of its layers, or the origin in an array.
    sizes: [usize; 3],
}

const POINTER_OPERAND: u32 = 1;
const ARRAY_OPERAND: u32 = 2;

api! {
    fn cuMemcpyBatchAsync["", "_ptsz"](
        to: In<u64>, from: In<u64>, bytes: In<usize>, count: usize, _attributes: usize, _starts: usize, _kinds: usize,
        failed: Out<usize>, stream: Handle
    ) {
        each(count, failed, |at| copy(stream, to.at(at)?, from.at(at)?, bytes.at(at)?))
    }

    fn cuMemcpyBatchAsync["_v2", "_v2_ptsz"](
        to: In<u64>, from: In<u64>, bytes: In<usize>, count: usize, _attributes: usize, _starts: usize, _kinds: usize,
        stream: Handle
    ) {
        (0..count).try_for_each(|at| copy(stream, to.at(at)?, from.at(at)?, bytes.at(at)?))
    }

    fn cuMemcpyWithAttributesAsync["", "_ptsz"](to: u64, from: u64, bytes: usize, _attributes: usize, stream: Handle) {
        copy(stream, to, from, bytes)
    }

    fn cuMemcpy3DBatchAsync["", "_ptsz"](
        count: usize, operations: In<Operation>, failed: Out<usize>, flags: u64, stream: Handle
    ) {
        each(count, failed, |at| copy_box(stream, operations.at(at)?, flags))
    }

    fn cuMemcpy3DBatchAsync["_v2", "_v2_ptsz"](count: usize, operations: In<Operation>, flags: u64, stream: Handle) {
        (0..count).try_for_each(|at| copy_box(stream, operations.at(at)?, flags))
    }

    fn cuMemcpy3DWithAttributesAsync["", "_ptsz"](operation: In<Operation>, flags: u64, stream: Handle) {
        copy_box(stream, operation.get()?, flags)
    }
}

/// Stops at the first copy that fails, and says which it was.
fn each(count: usize, failed: Out<usize>, copy: impl Fn(usize) -> Result) -> Result {
    failed.offer(usize::MAX)?;
    (0..count).try_for_each(|at| copy(at).or_else(|error| failed.offer(at).and(Err(error))))
}

fn copy(stream: Handle, to: u64, from: u64, bytes: usize) -> Result {
    submit(stream, line(End::new(UNIFIED, to), End::new(UNIFIED, from), bytes))
}

fn copy_box(stream: Handle, Operation { ends, extent, .. }: Operation, flags: u64) -> Result {
    require(flags == 0)?;
    let mut texel = None;
    for array in ends.iter().filter(|end| end.kind == ARRAY_OPERAND) {
        let bytes = driver()?.objects.arrays.get(array.place as Handle)?.texel_bytes();
        require(*texel.get_or_insert(bytes) == bytes)?;
    }
    let bytes = |texels: usize| texels.saturating_mul(texel.unwrap_or(1));
    let [width, height, depth] = extent;
    let [from, to] = ends.map(|Operand { kind, place, sizes: [x, y, z] }| match kind {
        POINTER_OPERAND => Ok(End {
            pitch: bytes(if x == 0 { width } else { x }),
            height: if y == 0 { height } else { y },
            ..End::new(UNIFIED, place)
        }),
        ARRAY_OPERAND => Ok(End { origin: [bytes(x), y, z], ..End::new(ARRAY, place) }),
        _ => Err(Error::INVALID_VALUE),
    });
    submit(
        stream,
        Work::Copy(Transfer { from: from?, to: to?, extent: [bytes(width), height, depth] }),
    )
}
