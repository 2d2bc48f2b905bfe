// Counts the ways to place n queens, by recursion. Each mask has the attacked squares of a row.
__device__ unsigned place(unsigned board, unsigned columns, unsigned left, unsigned right) {
    if (columns == board) {
        return 1;
    }
    unsigned ways = 0;
    for (unsigned open = board & ~(columns | left | right); open != 0; open &= open - 1) {
        unsigned queen = open & -open;
        ways += place(board, columns | queen, (left | queen) << 1, (right | queen) >> 1);
    }
    return ways;
}

// Thread i solves the board of side i + 1.
extern "C" __global__ void queens(unsigned* ways) {
    ways[threadIdx.x] = place((2u << threadIdx.x) - 1, 0, 0, 0);
}
