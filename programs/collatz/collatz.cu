// Counts the steps that take each number to 1. The lanes of a warp leave the loop at different
// times, and wait for each other after it.
extern "C" __global__ void collatz(unsigned first, unsigned* steps) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long n = first + i;
    unsigned count = 0;
    while (n != 1) {
        n = n % 2 ? 3 * n + 1 : n / 2;
        count++;
    }
    steps[i] = count;
}
