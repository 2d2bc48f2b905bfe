#version 460
// Storage images of several shapes and formats.
layout(local_size_x = 4, local_size_y = 4) in;
layout(binding = 0, rgba8) uniform readonly image2D colours;
layout(binding = 1) buffer Out { vec4 y[]; };
layout(binding = 2, r32ui) uniform uimage2D counts;
layout(binding = 3, rg16f) uniform writeonly image3D volume;
layout(binding = 4, rgba8_snorm) uniform writeonly image2DArray layers;
layout(binding = 5, r16i) uniform readonly iimageCube cube;
void main() {
    ivec2 p = ivec2(gl_LocalInvocationID);
    uint id = gl_LocalInvocationIndex;
    vec4 c = imageLoad(colours, p.yx);
    imageAtomicAdd(counts, p / 2, id);
    imageAtomicMax(counts, p / 2 + 2, id);
    imageStore(volume, ivec3(p.x & 1, p.y, p.x / 2), vec4(p, 0, 0) / 8);
    imageStore(layers, ivec3(p.x, p.y & 1, p.y / 2), c * 2.7 - 1.3);
    y[3 * id] = c;
    y[3 * id + 1] = vec4(imageLoad(cube, ivec3(p & 1, id % 6)));
    y[3 * id + 2] = vec4(imageSize(volume).yz, imageSize(layers).z, imageSize(cube).y);
}
