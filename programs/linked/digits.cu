// The library of tally.cu.
__device__ unsigned calls;
__constant__ unsigned base = 10;

extern "C" __device__ unsigned digit_sum(unsigned n)
{
    atomicAdd(&calls, 1);
    unsigned sum = 0;
    for (; n > 0; n /= base)
        sum += n % base;
    return sum;
}
