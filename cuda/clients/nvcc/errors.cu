// Last errors, sticky errors, host threads, printf and assert.
#include "check.h"
#include <cassert>
#include <cstring>
#include <thread>

__device__ int table[4];
__global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }
__global__ void greet(const char *word) { printf("%s from thread %d: %.2f\n", word, threadIdx.x, 2.5); }
__global__ void insist(int value) { assert(value == 1); }

void passing_errors() {
  int *values = upload(std::vector<int>(4)), host[8] = {}, *huge;
  add<<<1, 2048>>>(values, 1);
  GIVES(cudaErrorInvalidConfiguration, cudaPeekAtLastError());
  std::thread([] { OK(cudaGetLastError()); }).join();
  OK(cudaDeviceSynchronize());
  GIVES(cudaErrorInvalidConfiguration, cudaGetLastError());
  OK(cudaGetLastError());
  GIVES(cudaErrorMemoryAllocation, cudaMalloc(&huge, size_t(1) << 50));
  GIVES(cudaErrorInvalidDevice, cudaSetDevice(1));
  GIVES(cudaErrorInvalidValue, cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice));
  GIVES(cudaErrorInvalidValue, cudaMemcpy(host, values, 4, cudaMemcpyHostToDevice));
  GIVES(cudaErrorInvalidMemcpyDirection, cudaMemcpy(values, host, 4, cudaMemcpyKind(7)));
  GIVES(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(host, host, 4));
  GIVES(cudaErrorInvalidValue, cudaMemcpyToSymbol(table, host, 8, 12));
  GIVES(cudaErrorInvalidDeviceFunction, cudaLaunchKernel((void *)passing_errors, 1, 1, nullptr, 0, 0));
  cudaIpcMemHandle_t handle;
  GIVES(cudaErrorNotSupported, cudaIpcGetMemHandle(&handle, values));
  OK(cudaFree(values));
  GIVES(cudaErrorInvalidValue, cudaFree(values));
  GIVES(cudaErrorInvalidValue, cudaGetLastError());
  EXPECT(!strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"));
}

void threads() {
  std::vector<std::thread> workers;
  for (int id = 1; id <= 8; id++)
    workers.emplace_back([id] {
      int *values = upload(std::vector<int>(32));
      for (int i = 0; i < 20; i++) add<<<1, 32>>>(values, id);
      EXPECT(download(values, 32) == std::vector<int>(32, 20 * id));
      OK(cudaFree(values));
    });
  for (auto &worker : workers) worker.join();
}

void sticks(cudaError_t error) {
  int *values;
  GIVES(error, cudaDeviceSynchronize());
  GIVES(error, cudaGetLastError());
  GIVES(error, cudaMalloc(&values, 4));
  std::thread([&] { GIVES(error, cudaMalloc(&values, 4)); }).join();
  OK(cudaDeviceReset());
  OK(cudaGetLastError());
}

int main() {
  passing_errors();
  add<<<1, 1>>>(nullptr, 1);
  sticks(cudaErrorIllegalAddress);
  insist<<<1, 1>>>(2);
  sticks(cudaErrorAssert);
  threads();
  greet<<<1, 1>>>(upload(std::vector<char>{'h', 'i', 0}));
  puts("host first");
  OK(cudaDeviceSynchronize());
}
