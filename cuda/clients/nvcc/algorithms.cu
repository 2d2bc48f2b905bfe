// Thrust and CUB against the standard library.
#include "check.h"
#include <algorithm>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <numeric>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

struct Odd { __host__ __device__ bool operator()(int x) const { return x & 1; } };
struct ByDigit { __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; } };

std::vector<int> held(const thrust::device_vector<int> &values) { return download(values.data().get(), values.size()); }

// Calls a CUB algorithm for its need of memory, and then to work.
template <class Algorithm> void with_storage(Algorithm algorithm) {
  void *storage = nullptr;
  size_t bytes = 0;
  OK(algorithm(storage, bytes));
  OK(cudaMalloc(&storage, bytes));
  OK(algorithm(storage, bytes));
}

int main() {
  const int n = 20000;
  auto host = numbers<int>(n, 1 << 16), expected = host;
  thrust::device_vector<int> values(host.begin(), host.end()), out(n);
  EXPECT(thrust::reduce(values.begin(), values.end()) == std::accumulate(host.begin(), host.end(), 0));

  thrust::inclusive_scan(values.begin(), values.end(), out.begin());
  std::partial_sum(host.begin(), host.end(), expected.begin());
  EXPECT(held(out) == expected);

  int *in = values.data().get(), *counts = upload(std::vector<int>(16));
  with_storage([&](void *storage, size_t &bytes) {
    return cub::DeviceRadixSort::SortKeys(storage, bytes, in, out.data().get(), n);
  });
  expected = host;
  std::sort(expected.begin(), expected.end());
  EXPECT(held(out) == expected);

  with_storage([&](void *storage, size_t &bytes) {
    return cub::DeviceHistogram::HistogramEven(storage, bytes, in, counts, 17, 0, 1 << 16, n);
  });
  std::vector<int> bins(16);
  for (int value : host) bins[value >> 12]++;
  EXPECT(download(counts, 16) == bins);

  out.erase(thrust::copy_if(values.begin(), values.end(), out.begin(), Odd()), out.end());
  expected.erase(std::copy_if(host.begin(), host.end(), expected.begin(), Odd()), expected.end());
  EXPECT(held(out) == expected);

  thrust::stable_sort(out.begin(), out.end(), ByDigit());
  std::stable_sort(expected.begin(), expected.end(), ByDigit());
  EXPECT(held(out) == expected);
}
