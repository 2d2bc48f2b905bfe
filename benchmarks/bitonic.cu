#include "checksum.cuh"

// Each block sorts two keys a thread in shared memory.
extern "C" __global__ void bitonic(const unsigned *in, unsigned *out, unsigned *sums) {
    extern __shared__ unsigned keys[];
    unsigned t = threadIdx.x, count = 2 * blockDim.x, first = blockIdx.x * count, part = 0;
    for (unsigned i = t; i < count; i += blockDim.x) keys[i] = in[first + i];
    for (unsigned run = 2; run <= count; run *= 2) {
        for (unsigned gap = run / 2; gap > 0; gap /= 2) {
            __syncthreads();
            unsigned low = 2 * t - (t & (gap - 1));
            unsigned a = keys[low], b = keys[low + gap];
            if ((a > b) == ((low & run) == 0)) {
                keys[low] = b;
                keys[low + gap] = a;
            }
        }
    }
    __syncthreads();
    for (unsigned i = t; i < count; i += blockDim.x) {
        out[first + i] = keys[i];
        part += weigh(keys[i], first + i);
    }
    add_checksum(sums, part);
}
