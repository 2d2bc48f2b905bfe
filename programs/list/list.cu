// Each block adds a node to a list in the heap. Once all have, one thread reports on them.
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>

struct Node {
    Node* next;
    float half;
};

__device__ Node* head;

extern "C" __global__ void list() {
    auto grid = cooperative_groups::this_grid();
    if (threadIdx.x == 0) {
        Node* node = (Node*)malloc(sizeof(Node));
        assert(node != nullptr);
        node->half = blockIdx.x / 2.0f;
        node->next = (Node*)atomicExch((unsigned long long*)&head, (unsigned long long)node);
    }
    grid.sync();
    while (grid.thread_rank() == 0 && head) {
        Node* node = head;
        printf("found %5.2f\n", node->half);
        head = node->next;
        free(node);
    }
}
