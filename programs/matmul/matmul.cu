// c = a × b on tensor cores. A block of four warps makes 64 × 64 of c, from tiles in shared memory.
#include <cuda_fp16.h>

constexpr int SIDE = 64, DEPTH = 32, PAD = 8;

__device__ unsigned in_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

extern "C" __global__ void matmul(const half* a, const half* b, float* c, int n, int k) {
    __shared__ alignas(16) half a_tile[SIDE][DEPTH + PAD], b_tile[DEPTH][SIDE + PAD];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int top = warp / 2 * 32, left = warp % 2 * 32;
    a += blockIdx.y * SIDE * k;
    b += blockIdx.x * SIDE;
    float sums[2][4][4] = {};

    for (int start = 0; start < k; start += DEPTH) {
        for (int i = threadIdx.x * 8; i < SIDE * DEPTH; i += 128 * 8) {
            *(uint4*)&a_tile[i / DEPTH][i % DEPTH] = *(const uint4*)&a[i / DEPTH * k + start + i % DEPTH];
            *(uint4*)&b_tile[i / SIDE][i % SIDE] = *(const uint4*)&b[(start + i / SIDE) * n + i % SIDE];
        }
        __syncthreads();
        for (int step = 0; step < DEPTH; step += 16) {
            unsigned x[2][4], y[2][4];
            for (int i = 0; i < 2; i++) {
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                    : "=r"(x[i][0]), "=r"(x[i][1]), "=r"(x[i][2]), "=r"(x[i][3])
                    : "r"(in_shared(&a_tile[top + 16 * i + lane % 16][step + lane / 16 * 8])));
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                    : "=r"(y[i][0]), "=r"(y[i][1]), "=r"(y[i][2]), "=r"(y[i][3])
                    : "r"(in_shared(&b_tile[step + lane % 16][left + 16 * i + lane / 16 * 8])));
            }
            for (int i = 0; i < 2; i++) {
                for (int j = 0; j < 4; j++) {
                    float* sum = sums[i][j];
                    unsigned* column = &y[j / 2][j % 2 * 2];
                    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                        : "r"(x[i][0]), "r"(x[i][1]), "r"(x[i][2]), "r"(x[i][3]), "r"(column[0]), "r"(column[1]));
                }
            }
        }
        __syncthreads();
    }

    c += (blockIdx.y * SIDE + top + lane / 4) * n + blockIdx.x * SIDE + left + lane % 4 * 2;
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 4; j++) {
            *(float2*)&c[16 * i * n + 8 * j] = {sums[i][j][0], sums[i][j][1]};
            *(float2*)&c[(16 * i + 8) * n + 8 * j] = {sums[i][j][2], sums[i][j][3]};
        }
    }
}
