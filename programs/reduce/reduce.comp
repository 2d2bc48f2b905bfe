#version 450
// reduce.cu in GLSL.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Inputs { float x[]; };
layout(binding = 1) writeonly buffer Outputs { float sums[]; };
shared float partial[256];

void main() {
    uint i = gl_LocalInvocationID.x;
    partial[i] = x[gl_GlobalInvocationID.x];
    for (uint step = gl_WorkGroupSize.x / 2; step > 0; step /= 2) {
        barrier();
        if (i < step) {
            partial[i] += partial[i + step];
        }
    }
    if (i == 0) {
        sums[gl_WorkGroupID.x] = partial[0];
    }
}
