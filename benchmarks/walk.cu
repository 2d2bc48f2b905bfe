#include "checksum.cuh"

// Each thread wanders through a graph of four edges a node, until its dice say to stop. At about
// a quarter of the nodes it takes the heaviest of the first few edges, and elsewhere any edge.
extern "C" __global__ void walk(const unsigned *edges, const unsigned char *kinds, unsigned *out,
                                unsigned *sums, unsigned nodes) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned node = i & (nodes - 1), dice = i, trail = 0;
    do {
        dice = dice * 1664525 + 1013904223 + node;
        unsigned kind = kinds[node], edge = 0;
        if (kind < 64) {
            for (unsigned e = 0; e <= kind % 4; e++) edge = max(edge, edges[4 * node + e]);
        } else {
            edge = edges[4 * node + (dice >> 16) % 4];
        }
        node = edge & (nodes - 1);
        trail = trail * 31 + node;
    } while (dice >> 27 != 0);
    out[i] = trail;
    add_checksum(sums, weigh(trail, i));
}
