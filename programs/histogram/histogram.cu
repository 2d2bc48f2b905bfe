// Counts bytes into bins: in shared memory first, then with one global atomic a bin and block.
constexpr int BINS = 8;

// The least value of each bin after the first. A host would set it with cudaMemcpyToSymbol.
__constant__ unsigned char edges[BINS - 1];

extern "C" __global__ void histogram(const unsigned char* bytes, int n, unsigned* counts) {
    __shared__ unsigned local[BINS];
    if (threadIdx.x < BINS) {
        local[threadIdx.x] = 0;
    }
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int bin = 0;
        while (bin < BINS - 1 && bytes[i] >= edges[bin]) {
            bin++;
        }
        atomicAdd(&local[bin], 1);
    }
    __syncthreads();
    if (threadIdx.x < BINS) {
        atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
    }
}
