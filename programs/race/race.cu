// Reverses a block's elements through shared memory, but forgets a barrier.
extern "C" __global__ void reverse(int *data) {
    __shared__ int tile[64];
    int i = threadIdx.x;
    tile[i] = 0;
    __syncthreads();
    tile[i] = data[i];
    data[i] = tile[63 - i];
}
