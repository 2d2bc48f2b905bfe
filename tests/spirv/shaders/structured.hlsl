// Byte addresses, structured buffers and shared atomics.
struct Item { float3 position; uint flags; row_major float2x2 turn; };
[[vk::binding(0)]] ByteAddressBuffer x;
[[vk::binding(1)]] RWStructuredBuffer<int4> y;
groupshared int cells[4];
static const int weights[4] = { 3, -5, 7, -11 };
void advance(inout Item item, int by) { item.position.zx += mul(item.turn, float2(by, 1)); item.flags ^= by; }
[numthreads(16, 1, 1)]
void main(uint id : SV_GroupIndex) {
    int2 n = asint(x.Load2(8 * id));
    if (id < 4) cells[id] = 0;
    GroupMemoryBarrierWithGroupSync();
    InterlockedAdd(cells[0], n.x); InterlockedMin(cells[1], n.y); InterlockedXor(cells[2], n.x);
    int old; InterlockedCompareExchange(cells[3], int(id), 77 * (id == 0 ? 1 : 0) + int(id), old);
    GroupMemoryBarrierWithGroupSync();
    Item item = { float3(1, 2, 3), 0, float2x2(1, 2, 3, 4) };
    [unroll] for (int i = 0; i < 3; i++) advance(item, weights[(id + i) % 4]);
    uint size; x.GetDimensions(size);
    y[2 * id] = int4(item.position, item.flags);
    y[2 * id + 1] = int4(cells[id % 4], n.x / weights[id % 4], fmod(float(n.y >> 20), 7.0), size + firstbithigh(n.x));
}
