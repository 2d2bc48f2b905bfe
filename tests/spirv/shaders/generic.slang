// Interfaces, generics, signed remainders and a switch on a byte, as Slang emits them.
[[vk::binding(0)]] StructuredBuffer<int> x;
[[vk::binding(1)]] RWByteAddressBuffer y;
interface IStep { int apply(int n); }
struct Rest : IStep { int by; int apply(int n) { return n % by; } }
struct Scale : IStep { float2x3 m; int apply(int n) { return int(mul(m, float3(n & 15, 1, 2)).y); } }
int twice<T : IStep>(T step, int n) { return step.apply(step.apply(n) + n / 4); }
Optional<int> half_of(int n) { if ((n & 1) != 0) return none; return n / 2; }
groupshared int64_t wide[16];
[shader("compute")] [numthreads(16, 1, 1)]
void main(uint id : SV_GroupIndex) {
    int n = x[id], a = 1, b = 2, r = 0;
    wide[id] = int64_t(n) * n * -3;
    GroupMemoryBarrierWithGroupSync();
    outer: for (int i = 0; i < 5; i++)
        for (int j = 0; j < 3; j++) { if ((n >> (3 * i + j) & 7) == 0) break outer; let t = a; a = b; b = t; r++; }
    switch (int8_t(int8_t(n) >> 6)) { case int8_t(-2): r += 100; break; case int8_t(-1): r += 200; break; case int8_t(1): r += 300; break; }
    Rest rest = { (id & 1) != 0 ? -7 : 9 };
    Scale scale = { float2x3(1, 2, 3, 4, 5, 6) };
    let h = half_of(n);
    y.Store4(32 * id, uint4(twice(rest, n), twice(scale, n), h.hasValue ? h.value : -1, a + 4 * b + 16 * r));
    y.Store<int64_t>(32 * id + 16, wide[15 - id] % 1000003);
    y.Store<int2>(32 * id + 24, int2(int16_t(n) % int16_t(-13), int(float(n >> 16) % -5.0)));
}
