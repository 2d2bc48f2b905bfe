//! Arrays, texture and surface objects, and tensor maps.

use crate::context::current;
use crate::error::{Error, Result};
use crate::ffi::{Handle, In, Out, require, unsupported};
use crate::layout::{ArrayShape, Resource, Sampling, Texel};
use crate::memory::Kind;
use crate::protocol::{Image, Place, Request, Tensor};
use crate::state::{active, driver};

const LAYERED: u32 = 1;
const SURFACE: u32 = 2;
const GATHER: u32 = 8;

pub struct Array {
    pub context: Handle,
    pub address: u64,
    /// Bytes, rows and slices.
    pub extent: [usize; 3],
    shape: ArrayShape,
}

impl Array {
    pub fn texel_bytes(&self) -> usize {
        self.extent[0] / self.shape.sides[0]
    }
}

/// `CUDA_ARRAY_DESCRIPTOR`.
#[repr(C)]
#[derive(Clone, Copy)]
struct FlatShape([usize; 2], Texel);

/// A structure of which only the start is in use.
#[repr(C)]
#[derive(Clone, Copy)]
struct Padded<T, const WORDS: usize>(T, [u64; WORDS]);

const _: () =
    assert!(size_of::<Padded<Resource, 12>>() == 144 && size_of::<Padded<Sampling, 6>>() == 104);

api! {
    fn cuArray3DCreate["_v2"](array: Out<Handle>, shape: In<ArrayShape>) { array.set(create_array(shape.get()?)?) }
    fn cuArray3DGetDescriptor["_v2"](shape: Out<ArrayShape>, array: Handle) { shape.set(shape_of(array)?) }

    fn cuArrayCreate["_v2"](array: Out<Handle>, shape: In<FlatShape>) {
        let FlatShape([width, height], texel) = shape.get()?;
        array.set(create_array(ArrayShape { sides: [width, height, 0], texel, flags: 0 })?)
    }

    fn cuArrayGetDescriptor["_v2"](shape: Out<FlatShape>, array: Handle) {
        let ArrayShape { sides: [width, height, _], texel, .. } = shape_of(array)?;
        shape.set(FlatShape([width, height], texel))
    }

    fn cuArrayDestroy(array: Handle) {
        let mut driver = active()?;
        let address = driver.objects.arrays.remove(array)?.address;
        driver.free(address)
    }

    fn cuTexObjectCreate(texture: Out<u64>, resource: In<Resource>, sampling: In<Sampling>, view: usize) {
        if view != 0 {
            return Err(unsupported("a texture with a resource view"));
        }
        texture.set(create_object(resource.get()?, Some(sampling.get()?))?)
    }

    fn cuSurfObjectCreate(surface: Out<u64>, resource: In<Resource>) {
        require(resource.get()?.kind == 0)?;
        surface.set(create_object(resource.get()?, None)?)
    }

    fn cuTexObjectDestroy(texture: u64) { destroy_object(texture) }
    fn cuSurfObjectDestroy(surface: u64) { destroy_object(surface) }
    fn cuTexObjectGetResourceDesc(resource: Out<Padded<Resource, 12>>, texture: u64) { resource_of(texture, resource) }
    fn cuSurfObjectGetResourceDesc(resource: Out<Padded<Resource, 12>>, surface: u64) { resource_of(surface, resource) }

    fn cuTexObjectGetTextureDesc(sampling: Out<Padded<Sampling, 6>>, texture: u64) {
        sampling.set(Padded(object(texture)?.1.ok_or(Error::INVALID_VALUE)?, [0; 6]))
    }

    /// A map starts with its address.
    fn cuTensorMapReplaceAddress(map: Out<u64>, address: u64) {
        require(address.is_multiple_of(16))?;
        driver().and_then(|_| map.set(address))
    }

    fn cuTensorMapEncodeTiled(
        map: Out<u8>, element: u32, rank: u32, address: u64, sides: In<u64>, strides: In<u64>, box_sides: In<u32>,
        steps: In<u32>, interleave: u32, swizzle: u32, _l2_promotion: u32, fill: u32
    ) {
        require((1..=5).contains(&rank))?;
        let rank = rank as usize;
        let (sides, strides) = (sides.to_vec(rank)?, strides.to_vec(rank - 1)?);
        let (box_sides, steps) = (box_sides.to_vec(rank)?, steps.to_vec(rank)?);
        let tensor = Tensor { element, address, sides, strides, box_sides, steps, interleave, swizzle, fill };
        map.set_all(&driver()?.ask_for_bytes(Request::DescribeTensor { tensor })?)
    }
}

fn shape_of(array: Handle) -> Result<ArrayShape> {
    Ok(driver()?.objects.arrays.get(array)?.shape)
}

fn object(handle: u64) -> Result<(Resource, Option<Sampling>)> {
    active()?.objects.images.get(&handle).copied().ok_or(Error::INVALID_VALUE)
}

fn resource_of(handle: u64, resource: Out<Padded<Resource, 12>>) -> Result {
    resource.set(Padded(object(handle)?.0, [0; 12]))
}

fn destroy_object(handle: u64) -> Result {
    if handle == 0 { Ok(()) } else { object(handle).and_then(|_| active()?.free(handle)) }
}

fn texel_bytes(texel: Texel) -> Result<usize> {
    require(matches!(texel.channels, 1 | 2 | 4))?;
    texel.bytes().ok_or_else(|| unsupported(&format!("array format {:#x}", texel.format)))
}

fn create_array(shape: ArrayShape) -> Result<Handle> {
    if shape.flags & !(LAYERED | SURFACE | GATHER) != 0 {
        return Err(unsupported("a cubemap, sparse or depth array"));
    }
    let [width, height, depth] = shape.sides;
    require(width > 0 && shape.sides.iter().all(|&side| side <= 32768))?;
    require(if shape.flags & LAYERED == 0 { depth == 0 || height > 0 } else { depth > 0 })?;
    let extent = [width * texel_bytes(shape.texel)?, height.max(1), depth.max(1)];
    let mut driver = active()?;
    let address = driver.allocate_at(
        Place::Device,
        extent.iter().product::<usize>() as u64,
        Kind::Image,
        0,
    )?;
    Ok(driver.objects.arrays.add(Array { context: current(), address, extent, shape }))
}

/// Makes a texture object, or with no sampling a surface object.
fn create_object(resource: Resource, sampling: Option<Sampling>) -> Result<u64> {
    let mut driver = active()?;
    let Resource { place, texel, sizes: [size, height, pitch], .. } = resource;
    let plain = |sides| ArrayShape { sides, texel, flags: 0 };
    let (address, pitch, shape) = match resource.kind {
        0 => driver
            .objects
            .arrays
            .get(place as Handle)
            .map(|array| (array.address, array.extent[0], array.shape))?,
        1 => return Err(unsupported("a mipmapped texture")),
        2 => (place, size, plain([size / texel_bytes(texel)?, 0, 0])),
        3 => (place, pitch, plain([size, height, 0])),
        _ => return Err(Error::INVALID_VALUE),
    };
    require(
        driver.region(address).is_some()
            && shape.sides.iter().chain([&pitch]).all(|&n| n <= u32::MAX as usize),
    )?;
    let mut sides = shape.sides.map(|side| side as u32);
    let layers = if shape.flags & LAYERED == 0 { 0 } else { std::mem::take(&mut sides[2]) };
    let Sampling { addressing, filter, flags, border, .. } = sampling.unwrap_or_default();
    let (Texel { format, channels }, pitch) = (shape.texel, pitch as u32);
    let (is_surface, linear) = (sampling.is_none(), filter == 1);
    let image = Image {
        is_surface,
        address,
        sides,
        layers,
        pitch,
        channels,
        format,
        flags,
        linear,
        addressing,
        border,
    };
    let descriptor = driver.ask_for_bytes(Request::DescribeImage { image })?;
    let object = driver.allocate_at(Place::Device, descriptor.len() as u64, Kind::Image, 0)?;
    driver.span(object, descriptor.len())?.write(&descriptor);
    driver.objects.images.insert(object, (resource, sampling));
    Ok(object)
}
