// Guarded division, continuing blocks and uniform loads, as naga emits them.
struct Cell { m: mat2x2f, v: vec3i, n: u32 }
@group(0) @binding(0) var<storage> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4i>;
var<workgroup> bins: array<atomic<u32>, 16>;
var<workgroup> total: u32;
var<private> cell: Cell;
fn grow(p: ptr<function, array<i32, 3>>, at: u32) { (*p)[at % 3] += i32(at); }
@compute @workgroup_size(16)
fn main(@builtin(local_invocation_index) id: u32) {
    let n = x[id];
    atomicStore(&bins[id], 0u);
    workgroupBarrier();
    atomicAdd(&bins[n & 3], 1u);
    if id == 3 { total = arrayLength(&x); }
    let length = workgroupUniformLoad(&total);
    var list = array(1, 2, 3);
    var i = 0u;
    loop { if (i & 1) == 1 { continue; } grow(&list, i + id); continuing { i++; break if i > u32(n & 7); } }
    cell.m[id & 1].y = f32(n >> 24);
    cell.v = vec3(n) % vec3(i32(id) - 8, -5, 11);
    y[3 * id] = vec4(cell.v, n / (i32(id) - 8));
    y[3 * id + 1] = vec4(list[0], list[1], list[2], i32((cell.m * vec2(2, 3)).y));
    y[3 * id + 2] = vec4(i32(atomicLoad(&bins[id]) + length), countLeadingZeros(n), extractBits(n, id * 2, 9u), dot4I8Packed(u32(n), u32(x[id + 16])));
}
