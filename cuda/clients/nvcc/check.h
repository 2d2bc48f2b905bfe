// Checks that end the program at the first failure.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

#define EXPECT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define GIVES(code, call) expect_code(__FILE__, __LINE__, code, call)
#define OK(call) GIVES(cudaSuccess, call)

inline void fail(const char *file, int line, const char *what) {
  fprintf(stderr, "%s:%d: %s\n", file, line, what);
  exit(1);
}

inline void expect_code(const char *file, int line, cudaError_t expected, cudaError_t found) {
  if (found != expected) fail(file, line, cudaGetErrorName(found));
}

template <class T> T *upload(const std::vector<T> &values) {
  T *copy;
  OK(cudaMalloc(&copy, values.size() * sizeof(T)));
  OK(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

template <class T> std::vector<T> download(const T *values, size_t count) {
  std::vector<T> copy(count);
  OK(cudaMemcpy(copy.data(), values, count * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}

// Numbers below a limit, the same on every run.
template <class T> std::vector<T> numbers(size_t count, unsigned limit, unsigned seed = 1) {
  std::vector<T> values(count);
  for (T &value : values) value = T(((seed = seed * 1664525 + 1013904223) >> 8) % limit);
  return values;
}
