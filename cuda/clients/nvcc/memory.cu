// Kinds of memory, copies, textures, streams and graphs.
#include "check.h"
#include <cstdint>

__global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }

__global__ void sample(cudaTextureObject_t image, cudaTextureObject_t bytes, cudaSurfaceObject_t out) {
  int x = threadIdx.x, y = threadIdx.y;
  surf2Dwrite(tex2D<float>(image, x + 1.f, y + .5f) + tex1Dfetch<unsigned char>(bytes, x), out, x * 4, y);
}

__global__ void read_solid(cudaTextureObject_t solid, int *out) { *out = tex3D<int>(solid, 4, 2, 1); }

cudaMemoryType type_of(const void *pointer) {
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

cudaTextureObject_t texture_of(cudaArray_t array, cudaTextureFilterMode filter) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  resource.res.array.array = array;
  cudaTextureDesc reading = {{cudaAddressModeClamp, cudaAddressModeClamp, cudaAddressModeClamp}, filter};
  cudaTextureObject_t texture;
  OK(cudaCreateTextureObject(&texture, &resource, &reading, nullptr));
  return texture;
}

void kinds() {
  std::vector<int> plain(32, 1);
  int *managed, *pinned, *pooled, *mapped;
  OK(cudaMallocManaged(&managed, 128));
  OK(cudaMallocHost(&pinned, 128));
  OK(cudaMallocAsync(&pooled, 128, 0));
  EXPECT(type_of(managed) == cudaMemoryTypeManaged && type_of(pinned) == cudaMemoryTypeHost);
  EXPECT(type_of(pooled) == cudaMemoryTypeDevice && type_of(plain.data()) == cudaMemoryTypeUnregistered);
#if CUDART_VERSION >= 13000
  OK(cudaMemPrefetchAsync(managed, 128, {cudaMemLocationTypeDevice, 0}, 0));
#else
  OK(cudaMemPrefetchAsync(managed, 128, 0));
#endif
  OK(cudaHostRegister(plain.data(), 128, cudaHostRegisterMapped));
  OK(cudaHostGetDevicePointer(&mapped, plain.data(), 0));
  int *chain[] = {mapped, managed, pinned, pooled, mapped};
  for (int i = 0; i < 4; i++) {
    add<<<1, 32>>>(chain[i], 10);
    OK(cudaMemcpy(chain[i + 1], chain[i], 128, cudaMemcpyDefault));
  }
  EXPECT(plain == std::vector<int>(32, 41));

  cudaMemPool_t pool;
  uint64_t used;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  EXPECT(used == 128);
  OK(cudaHostUnregister(plain.data()));
  OK(cudaFreeAsync(pooled, 0));
  OK(cudaFreeHost(pinned));
  OK(cudaFree(managed));
}

void solids() {
  auto values = numbers<int>(5 * 4 * 3, 1000);
  cudaPitchedPtr solid;
  OK(cudaMalloc3D(&solid, make_cudaExtent(20, 4, 3)));
  cudaMemcpy3DParms in = {}, across = {};
  in.srcPtr = make_cudaPitchedPtr(values.data(), 20, 5, 4);
  in.dstPtr = solid;
  in.extent = make_cudaExtent(20, 4, 3);
  in.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&in));
  OK(cudaMemset3D(solid, 0, make_cudaExtent(4, 2, 2)));
  for (int at : {0, 5, 20, 25}) values[at] = 0;
  std::vector<int> back(60);
  OK(cudaMemcpy2D(back.data(), 20, solid.ptr, solid.pitch, 20, 12, cudaMemcpyDeviceToHost));
  EXPECT(back == values);

  auto channels = cudaCreateChannelDesc<int>();
  across.srcPtr = solid;
  across.extent = make_cudaExtent(5, 4, 3);
  across.kind = cudaMemcpyDeviceToDevice;
  OK(cudaMalloc3DArray(&across.dstArray, &channels, across.extent));
  OK(cudaMemcpy3DAsync(&across));
  int *out = upload(back);
  read_solid<<<1, 1>>>(texture_of(across.dstArray, cudaFilterModePoint), out);
  EXPECT(download(out, 1)[0] == values[34]);
}

void textures() {
  auto pixels = numbers<float>(8 * 4, 100);
  auto bytes = numbers<unsigned char>(8, 256);
  auto channels = cudaCreateChannelDesc<float>();
  cudaResourceDesc target = {cudaResourceTypeArray}, linear = {cudaResourceTypeLinear};
  cudaArray_t image;
  OK(cudaMallocArray(&image, &channels, 8, 4));
  OK(cudaMallocArray(&target.res.array.array, &channels, 8, 4, cudaArraySurfaceLoadStore));
  OK(cudaMemcpyToArray(image, 0, 0, pixels.data(), 128, cudaMemcpyHostToDevice));
  linear.res.linear = {upload(bytes), cudaCreateChannelDesc<unsigned char>(), 8};
  cudaTextureDesc reading = {};
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  OK(cudaCreateTextureObject(&texture, &linear, &reading, nullptr));
  OK(cudaCreateSurfaceObject(&surface, &target));
  sample<<<1, dim3(8, 4)>>>(texture_of(image, cudaFilterModeLinear), texture, surface);
  float out[32];
  OK(cudaMemcpy2DFromArray(out, 32, target.res.array.array, 0, 0, 32, 4, cudaMemcpyDeviceToHost));
  for (int i = 0; i < 32; i++) EXPECT(out[i] == (pixels[i] + pixels[i + (i % 8 < 7)]) / 2 + bytes[i % 8]);
  OK(cudaDestroyTextureObject(texture));
  OK(cudaDestroySurfaceObject(surface));
  OK(cudaFreeArray(image));
}

void graphs(cudaStream_t stream) {
  int *values = upload(std::vector<int>(2)), calls = 0;
  cudaStream_t side;
  cudaEvent_t fork, join;
  OK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  OK(cudaEventCreate(&fork));
  OK(cudaEventCreate(&join));
  auto record = [&](int amount) {
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaEventRecord(fork, stream));
    OK(cudaStreamWaitEvent(side, fork));
    add<<<1, 1, 0, side>>>(values + 1, amount);
    add<<<1, 1, 0, stream>>>(values, 1);
    OK(cudaEventRecord(join, side));
    OK(cudaStreamWaitEvent(stream, join));
    OK(cudaLaunchHostFunc(stream, [](void *calls) { ++*(int *)calls; }, &calls));
    cudaGraph_t graph;
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
  };
  cudaGraphExec_t executable;
  OK(cudaGraphInstantiate(&executable, record(10), nullptr, nullptr, 0));
  OK(cudaEventRecord(fork, stream));
  for (int i = 0; i < 3; i++) OK(cudaGraphLaunch(executable, stream));
  OK(cudaEventRecord(join, stream));
  OK(cudaEventSynchronize(join));
  float milliseconds;
  OK(cudaEventElapsedTime(&milliseconds, fork, join));
  EXPECT(calls == 3 && milliseconds > 0 && download(values, 2) == (std::vector<int>{3, 30}));

  cudaGraph_t graph;
  cudaGraphNode_t clear, kernel, copy;
  int amount = 9, out[2];
  void *arguments[] = {&values, &amount};
  cudaMemsetParams fill = {values, 0, 1, 4, 2, 1};
  cudaKernelNodeParams launch = {(void *)add, 1, 2, 0, arguments};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &fill));
  OK(cudaGraphAddKernelNode(&kernel, graph, &clear, 1, &launch));
  OK(cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, out, values, 8, cudaMemcpyDeviceToHost));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT(out[0] == 10 && out[1] == 10);
}

int main() {
  kinds();
  solids();
  textures();
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  graphs(stream);
  graphs(cudaStreamPerThread);
}
