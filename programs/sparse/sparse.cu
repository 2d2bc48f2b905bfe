// c = a × bᵀ, keeping only the larger of each pair in a's rows. One warp multiplies 16 × 32 by
// 8 × 32, with half the work of a dense product.
#include <cuda_fp16.h>

// The two elements that are kept of four, and their two indices.
__device__ unsigned prune(const half* four, unsigned* indices) {
    int first = four[1] > four[0], second = 2 + (four[3] > four[2]);
    *indices = first | second << 2;
    return __half_as_ushort(four[first]) | __half_as_ushort(four[second]) << 16;
}

extern "C" __global__ void sparse(const half* a, const unsigned* b, float2* c) {
    int row = threadIdx.x / 4, member = threadIdx.x % 4;
    unsigned x[4], y[4], metadata = 0;
    for (int i = 0; i < 4; i++) {
        unsigned indices;
        x[i] = prune(&a[(row + i % 2 * 8) * 32 + i / 2 * 16 + member * 4], &indices);
        y[i] = b[row * 16 + i * 4 + member];
        // The first lane of four describes the left half of their two rows, and the second the right.
        indices <<= i % 2 * 16 + member * 4;
        indices |= __shfl_xor_sync(~0u, indices, 1);
        indices |= __shfl_xor_sync(~0u, indices, 2);
        metadata |= member == i / 2 ? indices : 0;
    }
    float2 upper = {}, lower = {};
    asm("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, 0;"
        : "+f"(upper.x), "+f"(upper.y), "+f"(lower.x), "+f"(lower.y)
        : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]), "r"(y[2]), "r"(y[3]), "r"(metadata));
    c[threadIdx.x] = upper;
    c[threadIdx.x + 32] = lower;
}
