//! Cuts the copy of a tensor's box into pieces.

use warpstep_uop::{TensorMap, Type, limits};

use super::memory::Run;
use super::transfer::Piece;
use super::{Caller, Refusal, Served, trap};
use crate::{StopKind, Timing};

/// A swizzle keeps this many bytes together.
const CHUNK: u32 = 16;

/// What a load gives outside the tensor, when asked for NaNs. It is one in every float type.
const NAN_FILL: u16 = 0x7ff7;

impl Caller<'_, '_> {
    /// The pieces that load a box into `shared`, or store it from there, and the type that a
    /// reduction takes its elements as. A store leaves out what is outside the tensor.
    pub(super) fn tile(
        &mut self,
        map: u64,
        shared: u64,
        corner: &[u64],
        loads: bool,
    ) -> Served<(Vec<Piece>, Option<Type>)> {
        let mut bytes = [0; TensorMap::BYTES];
        self.load(
            Run { address: map, len: bytes.len() as u32, align: 64, what: "tensor map" },
            Timing::Now,
            &mut bytes,
        )?;
        let map = TensorMap::from_bytes(&bytes);
        let (name, size, counts) = check(&map, corner.len())?;
        let (start, total) = (shared, counts.iter().product::<u32>() * size);
        self.check(Run { address: start, len: total, align: 128, what: "tile" }, loads)?;

        let mut pieces: Vec<Piece> = Vec::new();
        for index in 0..counts.iter().product() {
            let in_tensor = element(&map, corner, &counts, size, index);
            let in_box = swizzled(start + u64::from(index * size), map.swizzle);
            let (fill, read) = (
                if map.fill == 0 { 0 } else { NAN_FILL },
                if in_tensor.is_some() { size } else { 0 },
            );
            let next = match (in_tensor, loads) {
                (from, true) => {
                    Piece { to: in_box, from: from.unwrap_or(0), len: size, read, fill }
                }
                (Some(to), false) => Piece { to, from: in_box, len: size, read, fill },
                (None, false) => continue,
            };
            let continues = |last: &&mut Piece| {
                let reads_on =
                    last.read == last.len && last.from + u64::from(last.len) == next.from;
                last.to + u64::from(last.len) == next.to && (next.read == 0 || reads_on)
            };
            match pieces.last_mut().filter(continues) {
                Some(last) => (last.len, last.read) = (last.len + size, last.read + read),
                None => pieces.push(next),
            }
        }
        Ok((pieces, reduction_type(name)))
    }
}

/// Gives the type and size of the elements, and how many the box has along each side.
fn check(map: &TensorMap, dimensions: usize) -> Served<(&'static str, u32, Vec<u32>)> {
    let invalid = |why: &str| trap(format!("the tensor map is not valid: {why}"));
    let &(name, size) = TensorMap::ELEMENTS
        .get(map.element as usize)
        .ok_or_else(|| invalid("it has no type of element"))?;
    if map.rank as usize + 1 != dimensions {
        return Err(invalid(&format!(
            "it has {} dimensions, and the copy {dimensions}",
            u64::from(map.rank) + 1
        )));
    }
    if map.interleave != 0 || map.swizzle > 3 {
        let message =
            "an interleaved tensor, or a swizzle of 96 bytes, is not simulated yet".into();
        return Err(Box::new(Refusal { kind: StopKind::Unsupported, message }));
    }
    let (sides, steps) = (&map.box_sides[..dimensions], &map.steps[..dimensions]);
    if sides.iter().any(|side| !(1..=256).contains(side))
        || steps.iter().any(|step| !(1..=8).contains(step))
    {
        return Err(invalid("a box has sides of 1 to 256, and steps of 1 to 8"));
    }
    let row = sides[0] * size;
    if !row.is_multiple_of(CHUNK) || (map.swizzle != 0 && row > CHUNK << map.swizzle) {
        return Err(invalid(
            "a row of its box must be a multiple of 16 bytes, and within any swizzle",
        ));
    }
    if !map.strides[..dimensions - 1]
        .iter()
        .chain([&map.address])
        .all(|bytes| bytes.is_multiple_of(CHUNK.into()))
    {
        return Err(invalid("its address and strides must be multiples of 16 bytes"));
    }
    let counts: Vec<_> =
        (0..dimensions).map(|axis| sides[axis].div_ceil(step(map, axis))).collect();
    let total = counts.iter().map(|&count| u64::from(count)).product::<u64>() * u64::from(size);
    limits::SHARED_BYTES.check(total).map_err(|why| invalid(&why.to_string()))?;
    Ok((name, size, counts))
}

/// Without interleaving, the innermost dimension takes every element.
fn step(map: &TensorMap, axis: usize) -> u32 {
    if axis == 0 { 1 } else { map.steps[axis].into() }
}

/// The address of the box's `index`th element, if the tensor has it.
fn element(
    map: &TensorMap,
    corner: &[u64],
    counts: &[u32],
    size: u32,
    mut index: u32,
) -> Option<u64> {
    let mut address = map.address;
    for (axis, (&first, &count)) in corner.iter().zip(counts).enumerate() {
        let position = i64::from(first as i32) + i64::from(index % count * step(map, axis));
        let position =
            u64::try_from(position).ok().filter(|&position| position < map.sides[axis].into())?;
        let stride = axis.checked_sub(1).map_or(size.into(), |outer| map.strides[outer]);
        (address, index) = (address.wrapping_add(position.wrapping_mul(stride)), index / count);
    }
    Some(address)
}

/// The low `bits` of the number of a 128-byte line flip those of the chunk in it.
pub fn swizzled(address: u64, bits: u32) -> u64 {
    address ^ (address >> 7 & ((1 << bits) - 1)) << 4
}

fn reduction_type(name: &str) -> Option<Type> {
    Type::ALL.into_iter().find(|&ty| name.split('.').next() == Some(&warpstep_uop::text::word(ty)))
}
