// The kernel of `warpstep demo`. It draws a disc: a pixel
// inside it loops, and one outside takes the short way.
extern "C" __global__ void disc(int* image) {
    int x = threadIdx.x, y = threadIdx.y + 4 * blockIdx.x;
    int d = (x - 16) * (x - 16) + (y - 16) * (y - 16);
    int shade = 0;
    if (d < 280) {
        do {
            shade += 1;
            d += 16;
        } while (d < 280);
    } else {
        shade = -4;
    }
    image[32 * y + x] = shade;
}
