#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
// Phis that swap, narrow switches, and every way out of a loop or a function.
layout(local_size_x = 4, local_size_y = 2, local_size_z = 2) in;
layout(binding = 0) readonly buffer In { uint x[]; };
layout(binding = 1) buffer Out { uint y[]; };
layout(constant_id = 0) const int LAST = 3;
struct Pair { uvec2 v; bool odd; };
uint calls = 0;
bool bump(inout uint n) { return (n += 3) % 5 != 0; }
uint find(uint n, out Pair p) {
    calls += n & 7;
    p = Pair(uvec2(n, 1), false);
    for (uint i = 0; i < 4; i++)
        for (uint j = 0; j < 4; j++) {
            if (j == i) continue;
            if ((n >> (4 * i + j) & 7) == 5) return 4 * i + j;
            if (j > (n & 3)) break;
            p = Pair(p.v.yx + i, !p.odd);
        }
    return 99;
}
void main() {
    uint id = gl_WorkGroupID.x * 16 + gl_LocalInvocationIndex, n = x[id], a = 1, b = 2, c = 3, r = 0;
    for (uint i = 0; i < n % 7; i++) { uint t = a; a = b; b = c; c = t; }
    switch (int(int8_t(n)) >> 5) {
        case -4: r += 1;
        case -1: r += 2; break;
        default: r += 4;
        case 2: if (n > 1u << 31) break; r += 8;
        case 3: r += 16;
    }
    Pair p;
    uint found = find(n, p), m = n, table[3] = uint[](a, b, c);
    while (bump(m) && bump(m)) r += 32;
    do { table[m % 3] += m & 15; m >>= 9; } while (m != 0);
    // The index is out of range, but is never used.
    uint small[2] = uint[](a, b);
    if (LAST < 2) r += small[LAST];
    uint all[] = uint[](a + 4 * b + 16 * c, r, found, p.v.x, p.v.y + uint(p.odd), calls,
        table[0] ^ table[1] << 8 ^ table[2] << 16, gl_GlobalInvocationID.x + 16 * gl_GlobalInvocationID.z + 256 * gl_NumWorkGroups.x);
    for (int i = 0; i < 8; i++) y[8 * id + i] = all[i];
}
