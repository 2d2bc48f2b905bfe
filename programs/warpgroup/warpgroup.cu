// c = a × bᵀ for 64 × 64 by 8 × 64, which four warps multiply straight from shared memory.

// Copies rows of 128 bytes with their chunks swizzled, and gives the descriptor of the copy.
__device__ unsigned long long stage(uint4* tile, const uint4* matrix, int rows) {
    for (int i = threadIdx.x; i < rows * 8; i += 128) {
        tile[i ^ (i / 8 % 8)] = matrix[i];
    }
    return __cvta_generic_to_shared(tile) / 16 | 1024ull / 16 << 32 | 1ull << 62;
}

extern "C" __global__ void warpgroup(const uint4* a, const uint4* b, float2* c) {
    __shared__ alignas(1024) uint4 a_tile[64 * 8], b_tile[8 * 8];
    auto of_a = stage(a_tile, a, 64), of_b = stage(b_tile, b, 8);
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();

    float2 upper = {}, lower = {};
    asm volatile("wgmma.fence.sync.aligned;");
    for (int chunk = 0; chunk < 8; chunk += 2) {
        asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
            : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
            : "l"(of_a + chunk), "l"(of_b + chunk));
    }
    asm volatile("wgmma.commit_group.sync.aligned;");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y));
    c += threadIdx.x / 32 * 64 + threadIdx.x % 32;
    c[0] = upper;
    c[32] = lower;
}
