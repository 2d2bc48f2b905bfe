#include "checksum.cuh"

__device__ unsigned warp_scan(unsigned x) {
    for (int step = 1; step < 32; step *= 2) {
        unsigned below = __shfl_up_sync(~0u, x, step);
        if (threadIdx.x % 32 >= step) x += below;
    }
    return x;
}

// Each block writes the running totals of its own `length` values, a block's width at a time.
extern "C" __global__ void scan(const unsigned *in, unsigned *out, unsigned *sums, unsigned length) {
    __shared__ unsigned totals[32];
    unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
    unsigned carry = 0, part = 0;
    for (unsigned at = threadIdx.x; at < length; at += blockDim.x) {
        unsigned i = blockIdx.x * length + at;
        unsigned x = warp_scan(in[i]);
        if (lane == 31) totals[warp] = x;
        __syncthreads();
        if (warp == 0) totals[lane] = warp_scan(lane < warps ? totals[lane] : 0);
        __syncthreads();
        x += carry + (warp > 0 ? totals[warp - 1] : 0);
        carry += totals[warps - 1];
        out[i] = x;
        part += weigh(x, i);
        __syncthreads();
    }
    add_checksum(sums, part);
}
