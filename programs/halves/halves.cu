#include <cuda_fp16.h>

// Evaluates 3x² - 2x³ on two f16 values at once. Each step rounds to f16, and only once.
__global__ void smoothstep(const float2* x, float2* y) {
    __half2 pair = __float22half2_rn(x[threadIdx.x]);
    __half2 slope = __hfma2(pair, __float2half2_rn(-2), __float2half2_rn(3));
    y[threadIdx.x] = __half22float2(__hmul2(__hmul2(pair, pair), slope));
}
