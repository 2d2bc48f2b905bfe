// Separate compilation: uses the function and the variables of linked_part.cu.
#include "check.h"

extern __device__ int scale(int);
extern __constant__ int factor;
extern __managed__ int calls;
static __device__ int offset = 100;

__global__ void fill(int *values) { values[threadIdx.x] = scale(threadIdx.x) + offset; }

int main() {
  int three = 3, offset_seen, *values = upload(std::vector<int>(3));
  OK(cudaMemcpyToSymbol(factor, &three, sizeof three));
  fill<<<1, 3>>>(values);
  EXPECT(download(values, 3) == (std::vector<int>{101, 104, 107}) && calls == 3);
  OK(cudaMemcpyFromSymbol(&offset_seen, offset, sizeof offset_seen));
  EXPECT(offset_seen == 100);
}
