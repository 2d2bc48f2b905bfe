// Kernels of a first course, with variables, cooperative groups and the device's description.
#include "check.h"
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <numeric>
namespace cg = cooperative_groups;

__constant__ float weights[3];
__device__ int launches = 40;
__managed__ int total = 5;
__device__ int twice(int x) { return 2 * x; }
__device__ int (*operation)(int) = twice;

template <int TILE> __global__ void multiply(const float *a, const float *b, float *c, int n) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

struct Line { char tag; double bias; float *values; };

__global__ void smooth(char skip, Line line) {
  extern __shared__ float window[];
  int i = threadIdx.x;
  window[i] = line.values[i];
  __syncthreads();
  if (i >= skip && i + skip < blockDim.x)
    line.values[i] = weights[0] * window[i - 1] + weights[1] * window[i] + weights[2] * window[i + 1] + line.bias;
  if (i == 0) launches += line.tag;
}

__global__ void apply(int (*function)(int)) { atomicAdd(&total, function(threadIdx.x)); }

__global__ void center(int *values, int *sum) {
  auto grid = cg::this_grid();
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int part = cg::reduce(warp, values[grid.thread_rank()], cg::plus<int>());
  if (warp.thread_rank() == 0) atomicAdd(sum, part);
  grid.sync();
  values[grid.thread_rank()] -= *sum;
}

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int sides() { return 0; }
};
struct Heptagon : Shape { __device__ int sides() override { return 7; } };

__global__ void allocate(Shape **cell) { *cell = new Heptagon; }
__global__ void release(Shape **cell) { total = (*cell)->sides(); delete *cell; }

void matrices() {
  const int n = 48;
  auto a = numbers<float>(n * n, 9), b = numbers<float>(n * n, 9, 2), c = std::vector<float>(n * n);
  float *product = upload(c);
  multiply<16><<<dim3(3, 3), dim3(16, 16)>>>(upload(a), upload(b), product, n);
  for (int i = 0; i < n * n; i++)
    for (int k = 0; k < n; k++) c[i] += a[i / n * n + k] * b[k * n + i % n];
  EXPECT(download(product, n * n) == c);

  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, multiply<16>));
  EXPECT(attributes.sharedSizeBytes == 2048 && attributes.maxThreadsPerBlock == 1024);
  int grid, block;
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, multiply<16>));
  EXPECT(grid > 0 && block == 1024);
}

void variables() {
  const float taps[3] = {1, 2, 3};
  OK(cudaMemcpyToSymbol(weights, taps, sizeof taps));
  auto values = numbers<float>(64, 100);
  Line line = {2, 0.5, upload(values)};
  OK(cudaFuncSetAttribute(smooth, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
  cudaLaunchConfig_t config = {1, 64, 60000};
  OK(cudaLaunchKernelEx(&config, smooth, 1, line));
  auto smoothed = download(line.values, 64);
  for (int i = 1; i < 63; i++) EXPECT(smoothed[i] == values[i - 1] + 2 * values[i] + 3 * values[i + 1] + 0.5);
  int count;
  OK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  EXPECT(count == 42);

  int (*function)(int);
  OK(cudaMemcpyFromSymbol(&function, operation, sizeof function));
  total += 1;
  apply<<<1, 10>>>(function);
  OK(cudaDeviceSynchronize());
  EXPECT(total == 96);
  OK(cudaMemcpyFromSymbol(&count, total, sizeof count));
  EXPECT(count == 96);

  Shape **cell = upload(std::vector<Shape *>(1));
  allocate<<<1, 1>>>(cell);
  release<<<1, 1>>>(cell);
  OK(cudaDeviceSynchronize());
  EXPECT(total == 7);

  OK(cudaDeviceReset());
  OK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  EXPECT(count == 40 && total == 5);
}

void cooperation() {
  auto values = numbers<int>(256, 100);
  int *copy = upload(values), *sum = upload(std::vector<int>(1));
  void *arguments[] = {&copy, &sum};
  OK(cudaLaunchCooperativeKernel((void *)center, 4, 64, arguments));
  int expected = std::accumulate(values.begin(), values.end(), 0);
  for (int &value : values) value -= expected;
  EXPECT(download(copy, 256) == values);
}

void properties() {
  cudaDeviceProp device;
  OK(cudaGetDeviceProperties(&device, 0));
  auto attribute = [](cudaDeviceAttr which) { int value; OK(cudaDeviceGetAttribute(&value, which, 0)); return value; };
  EXPECT(device.warpSize == 32 && device.major == 8 && device.maxGridSize[2] == 65535);
  EXPECT(device.multiProcessorCount == attribute(cudaDevAttrMultiProcessorCount));
  EXPECT(device.maxSurface3D[2] == attribute(cudaDevAttrMaxSurface3DDepth));
  EXPECT(device.l2CacheSize == attribute(cudaDevAttrL2CacheSize));
  EXPECT(device.sharedMemPerBlockOptin == attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
  EXPECT(device.reservedSharedMemPerBlock == 1024 && device.cooperativeLaunch && device.memoryPoolsSupported);

  int (*count_devices)(int *), count;
  OK(cudaGetDriverEntryPointByVersion("cuDeviceGetCount", (void **)&count_devices, 12000, cudaEnableDefault));
  EXPECT(count_devices(&count) == 0 && count == 1);
}

int main() {
  properties();
  matrices();
  variables();
  cooperation();
}
