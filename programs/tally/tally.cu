// Counts keys. The lanes that hold the same key find each other, and the first adds for them all.
__global__ void tally(const unsigned char* keys, unsigned* counts) {
    unsigned key = keys[blockIdx.x * blockDim.x + threadIdx.x] % 8;
    unsigned peers = __match_any_sync(0xffffffff, key);
    if (threadIdx.x % 32 == __ffs(peers) - 1) {
        atomicAdd(&counts[key], __popc(peers));
    }
}
