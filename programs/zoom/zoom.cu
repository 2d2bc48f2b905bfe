// Enlarges a picture through a texture, which blends and tiles it, and writes it to a surface.
extern "C" __global__ void zoom(cudaTextureObject_t tile, cudaSurfaceObject_t picture, float step)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float shade = tex2D<float>(tile, x * step, y * step);
    // A surface counts x in bytes. What falls outside it is dropped.
    surf2Dwrite(shade, picture, x * sizeof(float), y, cudaBoundaryModeZero);
}
