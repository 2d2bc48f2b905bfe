// Weighs a value by its place, so that a checksum notices values in the wrong order.
__device__ inline unsigned weigh(unsigned value, unsigned place) {
    return value * (2 * place + 1);
}

// Adds every thread's part to its block's word of `sums`.
__device__ inline void add_checksum(unsigned *sums, unsigned part) {
    for (int step = 16; step > 0; step /= 2) part += __shfl_down_sync(~0u, part, step);
    if (threadIdx.x % 32 == 0) atomicAdd(&sums[blockIdx.x], part);
}
