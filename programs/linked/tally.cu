// Calls a function and reads a variable that digits.cu defines.
extern "C" __device__ unsigned digit_sum(unsigned n);
extern __device__ unsigned calls;

extern "C" __global__ void tally(unsigned *sums, unsigned *total)
{
    sums[threadIdx.x] = digit_sum(threadIdx.x * 1234);
    __syncthreads();
    *total = calls;
}
