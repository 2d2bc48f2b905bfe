// The running total of a value over the lanes of a warp, by shuffles.
__device__ __noinline__ int warp_scan(int value) {
    int lane = threadIdx.x % 32;
    for (int distance = 1; distance < 32; distance *= 2) {
        int below = __shfl_up_sync(0xffffffff, value, distance);
        if (lane >= distance) {
            value += below;
        }
    }
    return value;
}

__global__ void scan(const int* x, int* totals) {
    totals[threadIdx.x] = warp_scan(x[threadIdx.x]);
}
