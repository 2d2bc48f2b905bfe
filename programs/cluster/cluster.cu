// A histogram whose bins are spread over the shared memory of a cluster's four blocks.
#include <cooperative_groups.h>

extern "C" __global__ void __cluster_dims__(4) count(const unsigned char* bytes, unsigned* counts) {
    __shared__ unsigned bins[64];
    auto cluster = cooperative_groups::this_cluster();
    bins[threadIdx.x] = 0;
    cluster.sync();
    unsigned byte = bytes[blockIdx.x * blockDim.x + threadIdx.x];
    atomicAdd(cluster.map_shared_rank(&bins[byte % 64], byte / 64), 1);
    // No block may exit while another can still reach its bins.
    cluster.sync();
    atomicAdd(&counts[64 * cluster.block_rank() + threadIdx.x], bins[threadIdx.x]);
}
