// Transposes a matrix through tiles of shared memory, so that reads and writes both go along rows.
constexpr int TILE = 16;

extern "C" __global__ void transpose(const float* in, float* out, int rows, int columns) {
    __shared__ float tile[TILE][TILE + 1];
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    int x = threadIdx.x, y = threadIdx.y;
    if (top + y < rows && left + x < columns) {
        tile[y][x] = in[(top + y) * columns + left + x];
    }
    __syncthreads();
    if (left + y < columns && top + x < rows) {
        out[(left + y) * rows + top + x] = tile[x][y];
    }
}
