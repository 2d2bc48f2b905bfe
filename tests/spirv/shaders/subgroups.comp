#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
// With SIZE defined, loops over the lanes stand in for the subgroup operations, as a reference.
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
layout(local_size_x = 72) in;
layout(binding = 0) readonly buffer In { uint x[]; };
layout(binding = 1) buffer Out { uint y[]; };
#ifdef SIZE
#define LANE (id % SIZE)
#define IS(real, start, among, next) { uint r = start; for (uint l = 0; l < SIZE && id - LANE + l < 72; l++) { \
    uint v = x[id - LANE + l]; if (ACTIVE(v) && (among)) r = uint(next); } y[at++] = r; }
#else
#define SIZE gl_SubgroupSize
#define LANE gl_SubgroupInvocationID
#define IS(real, start, among, next) y[at++] = uint(real);
#endif
void main() {
    uint id = gl_LocalInvocationIndex, own = x[id], at = 26 * id;
#define ACTIVE(v) (v % 3 != 0)
    if (ACTIVE(own)) {
        IS(subgroupAdd(uvec2(1, own)).y, 0, true, r + v)
        IS(subgroupInclusiveMul(uint8_t(own | 1)), 1, l <= LANE, r * (v | 1) & 255)
        IS(subgroupExclusiveMin(int16_t(own)), 32767, l < LANE, min(int(r), int(int16_t(v))))
        IS(subgroupMax(uint64_t(own) << 20) >> 20, 0, true, max(r, v))
        IS(subgroupExclusiveAdd(float16_t(own & 7)), 0, l < LANE, r + (v & 7))
        IS(subgroupInclusiveMax(double(own)), 0, l <= LANE, max(r, v))
        IS(subgroupExclusiveAnd(own), ~0u, l < LANE, r & v)
        IS(subgroupInclusiveXor(own > 1u << 31), 0, l <= LANE && v > 1u << 31, r ^ 1)
        IS(subgroupClusteredOr(own, 4), 0, l / 4 == LANE / 4, r | v)
        IS(subgroupElect(), 1, l < LANE, 0)
        IS(subgroupBroadcastFirst(own), 0, r == 0, v)
        IS(subgroupAllEqual(own > 1u << 28), 1, (v > 1u << 28) != (own > 1u << 28), 0)
        IS(subgroupAny(own < 1u << 28), 0, v < 1u << 28, 1)
        uvec4 odd = subgroupBallot((own & 1) != 0);
        IS(subgroupBallotExclusiveBitCount(odd), 0, l < LANE, r + (v & 1))
        IS(subgroupBallotFindMSB(subgroupBallot(true)), 0, true, l)
        IS(subgroupBallotBitCount(odd & gl_SubgroupGeMask), 0, l >= LANE, r + (v & 1))
        IS(subgroupInverseBallot(odd), own & 1, false, 0)
    } else at += 17;
    // Lanes that leave a loop in the same turn are together until its merge block.
#undef ACTIVE
#define ACTIVE(v) (v % 4 == own % 4)
    for (uint turn = 0; turn < 4; turn++)
        if (turn == own % 4) { IS(subgroupAdd(own), 0, true, r + v) break; }
#undef ACTIVE
#define ACTIVE(v) true
    IS(subgroupXor(own), 0, true, r ^ v)
    IS(subgroupShuffle(own, LANE & ~5u), 0, l == (LANE & ~5u), v)
    IS(subgroupShuffleXor(own > 1u << 31, 3), 0, l == (LANE ^ 3), v > 1u << 31)
    IS(subgroupShuffleUp(own, 2) * uint(LANE >= 2), 0, l + 2 == LANE, v)
    IS(subgroupShuffleDown(uint8_t(own), 1) * uint(LANE % 4 != 3), 0, l == LANE + 1 && l % 4 != 0, v & 255)
    IS(subgroupQuadBroadcast(own, 2), 0, l == (LANE & ~3u) + 2, v)
    IS(subgroupQuadSwapVertical(own), 0, l == (LANE ^ 2), v)
    IS(gl_NumSubgroups * 100 + gl_SubgroupID, (71 + SIZE) / SIZE * 100 + id / SIZE, false, 0)
}
