#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
// The packing instructions of GLSL.std.450.
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer In { uint x[]; };
layout(binding = 1) buffer Out { uint y[]; };
void main() {
    uint id = gl_LocalInvocationIndex, u = x[id], at = 10 * id;
    vec4 v = vec4(ivec4(u, u << 8, u << 16, u << 24) >> 20) / 1531.0;
    y[at++] = packSnorm4x8(v); y[at++] = packUnorm4x8(v); y[at++] = packSnorm2x16(v.xy); y[at++] = packUnorm2x16(v.zw);
    y[at++] = packHalf2x16(vec2(ivec2(u, u << 11) >> 22) / 64.0);
    y[at++] = packUnorm4x8(unpackSnorm4x8(u).wzyx * 0.3 + 0.4); y[at++] = packSnorm4x8(unpackUnorm4x8(u) * 0.7);
    y[at++] = packSnorm2x16(unpackSnorm2x16(u).yx) ^ packUnorm2x16(unpackUnorm2x16(u));
    y[at++] = floatBitsToUint(unpackHalf2x16(u & 0xbfffffffu).y);
    y[at++] = unpackDouble2x32(packDouble2x32(uvec2(u, u >> 12 | 0x3ff00000)) * 3.0lf).y;
}
