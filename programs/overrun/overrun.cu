// The differences between neighbours, with a deliberate mistake: n elements have only n - 1.
__device__ float rise(const float* x, int i) {
    return x[i + 1] - x[i];
}

extern "C" __global__ void overrun(const float* x, float* rises, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        rises[i] = rise(x, i);
    }
}
