#include "checksum.cuh"

// Each thread follows a planet around a star, in double precision. Every product is alone or in
// an explicit fma, so no compiler can round it differently.
extern "C" __global__ void orbit(const double *starts, double *out, unsigned *sums, int steps,
                                 double dt) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    double x = 1 + starts[i], y = 0, vx = 0, vy = 0.75;
    for (int step = 0; step < steps; step++) {
        double square = fma(x, x, y * y);
        double pull = -dt / (square * sqrt(square));
        vx = fma(pull, x, vx);
        vy = fma(pull, y, vy);
        x = fma(dt, vx, x);
        y = fma(dt, vy, y);
    }
    out[i] = x;
    add_checksum(sums, weigh(__double2loint(x), 2 * i) + weigh(__double2hiint(x), 2 * i + 1));
}
