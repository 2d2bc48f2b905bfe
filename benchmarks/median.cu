#include "checksum.cuh"

constexpr int WINDOW = 9;

// Puts a value in its place among `count` sorted ones.
__device__ void insert(unsigned *sorted, int count, unsigned value) {
    for (; count > 0 && sorted[count - 1] > value; count--) sorted[count] = sorted[count - 1];
    sorted[count] = value;
}

__device__ unsigned middle(const unsigned *values) {
    unsigned sorted[WINDOW];
    for (int i = 0; i < WINDOW; i++) insert(sorted, i, values[i]);
    return sorted[WINDOW / 2];
}

// A median filter. Built with -G, it keeps its calls and reaches its array by generic addresses.
extern "C" __global__ void median(const unsigned *in, unsigned *out, unsigned *sums) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = middle(in + i);
    add_checksum(sums, weigh(out[i], i));
}
