// A Julia set in colour, with a thread for each pixel. The intrinsics fix every rounding, so that
// the picture is the same whatever the compiler would fuse.
__device__ int escape_time(float x, float y, float cx, float cy, int limit) {
    for (int step = 0; step < limit; step++) {
        float xx = __fmul_rn(x, x), yy = __fmul_rn(y, y);
        if (xx + yy > 4.0f) {
            return step;
        }
        y = __fmul_rn(x + x, y) + cy;
        x = xx - yy + cx;
    }
    return limit;
}

extern "C" __global__ void julia(uchar3* image, unsigned* row_steps, int width, int height,
                                 float cx, float cy, int limit) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= width || row >= height) {
        return;
    }
    float pixel = 3.2f / width;
    float x = __fmul_rn(column - width / 2, pixel), y = __fmul_rn(height / 2 - row, pixel);
    int steps = escape_time(x, y, cx, cy, limit);
    atomicAdd(&row_steps[row], steps);

    float heat = sqrtf((float)steps / limit);
    float red = __saturatef(2.2f * heat - 0.55f);
    float green = __saturatef(1.25f * heat - 0.12f);
    float blue = __saturatef(0.1f + 3.2f * heat * (1.0f - heat) * (1.0f - heat) + heat * heat * 0.5f);
    image[row * width + column] = make_uchar3(255 * red, 255 * green, 255 * blue);
}
