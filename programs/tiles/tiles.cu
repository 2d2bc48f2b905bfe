// Transposes a matrix by tiles, which Hopper's tensor memory accelerator loads and stores.
#include <cuda.h>

#include <cuda/ptx>

namespace ptx = cuda::ptx;

extern "C" __global__ void tiles(const __grid_constant__ CUtensorMap from,
                                 const __grid_constant__ CUtensorMap to) {
    __shared__ alignas(1024) float loaded[32][32];
    __shared__ alignas(128) float turned[32][32];
    __shared__ uint64_t arrived;
    int x = 32 * blockIdx.x, y = 32 * blockIdx.y, column = threadIdx.x;
    if (column == 0) {
        ptx::mbarrier_init(&arrived, 1);
        ptx::fence_proxy_async();
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                       &arrived, sizeof loaded);
        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, loaded, &from, {x, y},
                                  &arrived);
    }
    __syncthreads();
    while (!ptx::mbarrier_try_wait_parity(&arrived, 0)) {
    }
#pragma unroll 1
    for (int row = 0; row < 32; row++) {
        // The swizzle has exchanged the groups of four floats in each row.
        turned[column][row] = loaded[row][column ^ (row % 8 * 4)];
    }
    ptx::fence_proxy_async();
    __syncthreads();
    if (column == 0) {
        ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &to, {y, x}, turned);
        ptx::cp_async_bulk_commit_group();
        ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
    }
}
