__constant__ int factor;
__managed__ int calls;
static __device__ int offset = 1;

__device__ int scale(int x) {
  atomicAdd(&calls, 1);
  return x * factor + offset;
}
