#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
// Integers of every width.
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer In { uint x[]; };
layout(binding = 1) buffer Out { uint y[]; };
#ifdef REFERENCE
// Some releases of lavapipe give OpSMod the sign of the dividend.
#define MOD(a, b) (a - a / b * b + (a / b * b != a && (a < 0) != (b < 0) ? b : b - b))
#else
#define MOD(a, b) (a % b)
#endif
uint at;
void put(uint64_t v) { y[at++] = uint(v) ^ uint(v >> 32) * 31u; }
#define BOTH(T, BITS) { T a = T(p), b = T(q >> 3) | T(2); T s = T(q & (BITS - 1)); \
    put(uint64_t(a / b)); put(uint64_t(MOD(a, b))); put(uint64_t(a * b - a)); put(uint64_t(a >> s)); put(uint64_t(a << s)); \
    put(uint64_t(clamp(a, min(b, s), max(b, s)))); put(uint64_t(a < b ? ~a : -b)); put(floatBitsToUint(float(a))); }
void main() {
    uint id = gl_LocalInvocationIndex, u = x[id], v = x[id + 16], hi, lo;
    uint64_t p = pack64(uvec2(u, v)), q = p * 0x9e3779b97f4a7c15ul >> 13;
    at = 96 * id;
    BOTH(int8_t, 8) BOTH(uint8_t, 8) BOTH(int16_t, 16) BOTH(uint16_t, 16)
    BOTH(int, 32) BOTH(uint, 32) BOTH(int64_t, 64) BOTH(uint64_t, 64)
    put(uint64_t(abs(int8_t(u)) + sign(int8_t(v)))); put(uint64_t(abs(int16_t(u)) * sign(int16_t(v))));
    put(uint64_t(abs(int64_t(p)) + sign(int64_t(p))));
    put(uaddCarry(u, v, hi)); put(hi); put(usubBorrow(u, v, hi)); put(hi);
    umulExtended(u, v, hi, lo); put(hi); put(lo);
    int shi, slo; imulExtended(int(u), int(v), shi, slo); put(uint(shi)); put(uint(slo));
    int from = int(v & 15), count = int(id);
    put(uint(bitfieldExtract(int(u), from, count))); put(bitfieldExtract(u, from, count));
    put(bitfieldInsert(u, v, from, count)); put(bitfieldInsert(u, v, 0, 32)); put(bitfieldReverse(u));
    put(uint(bitCount(u))); put(uint(findLSB(u << 2 * id))); put(uint(findMSB(u >> 2 * id))); put(uint(findMSB(int(u) >> 2 * id)));
    put(pack32(unpack8(u).wzxy)); put(pack64(unpack16(p).ywxz)); put(pack16(unpack8(uint16_t(u)).yx));
    uvec4 w = uvec4(u, v, 3, 4); w[id & 3] = 7; put(w[v & 3]);
    put(uint(any(lessThan(w.xy, w.yx))) + 2 * uint(all(notEqual(w, uvec4(3)))));
    put(mix(w.xy, w.zw, bvec2(u & 1, v & 1)).y); put(doubleBitsToUint64(double(int64_t(p))));
    put(uint64_t(int64_t(double(int(u)) * 1e5lf))); put(uint64_t(int8_t(float(int(u) >> 25) * 0.9)));
    put(float16BitsToUint16(float16_t(int16_t(u)))); put(uint64_t(uint16_t(float16_t(u & 1023) * 1.5hf)));
}
