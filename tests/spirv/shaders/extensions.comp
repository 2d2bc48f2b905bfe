#version 460
#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_null_initializer : require
#extension GL_EXT_long_vector : require
#extension GL_KHR_shader_subgroup_rotate : require
#extension GL_NV_shader_subgroup_partitioned : require
// What lavapipe lacks. `extensions` in rebuild.py gives the results.
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer In { uint x[]; };
layout(binding = 0) volatile buffer Aliased { uvec4 quads[]; };
layout(binding = 1) coherent buffer Out { uint y[]; };
shared struct { int64_t least; uint64_t sum; double total; float low, high; float16_t half_sum, half_high; } s = {};
void main() {
    uint id = gl_LocalInvocationIndex, u = x[id], v = quads[4 + id / 4][id % 4], at = 16 * id;
    float f = float(int(u) >> 26);
    atomicMin(s.least, int64_t(int(u)) << 8); atomicAdd(s.sum, uint64_t(u)); atomicAdd(s.total, double(f));
    atomicMin(s.low, f); atomicMax(s.high, f); atomicAdd(s.half_sum, float16_t(f)); atomicMax(s.half_high, float16_t(f));
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeDevice, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
    y[at++] = uint(s.least >> 8); y[at++] = uint(atomicLoad(s.sum, gl_ScopeWorkgroup, 0, 0) >> 8);
    y[at++] = int(s.total) + 1000 * int(s.half_sum); y[at++] = int(s.low) + 100 * int(s.high) + 10000 * int(s.half_high);
    y[at++] = dotPacked4x8EXT(int(u), int(v)); y[at++] = dotEXT(unpack8(int(u)), unpack8(v));
    y[at++] = dotPacked4x8AccSatEXT(u, v, 0xffff0000u);
    y[at++] = subgroupRotate(u, 3); y[at++] = subgroupClusteredRotate(u, 1, 4);
    uvec4 alike = subgroupPartitionNV(u % 3);
    y[at++] = alike.x; y[at++] = subgroupPartitionedAddNV(u, alike); y[at++] = subgroupPartitionedExclusiveMinNV(u, alike);
    y[at++] = subgroupPartitionNV(vec2(f * 0.0, id / 2)).x;
    // Just above a tie between halves, by less than a float can tell.
    y[at++] = float16BitsToUint16(float16_t(1.0lf + double(id) / 2048.0lf + 1e-12lf));
    vector<uint, 7> long_one = vector<uint, 7>(u);
    long_one[id % 7] = v;
    long_one = max(long_one * 3u, vector<uint, 7>(uvec4(1, 2, 3, 4), uvec3(v)));
    y[at++] = long_one[2]; y[at++] = long_one[(id + 1) % 7];
}
