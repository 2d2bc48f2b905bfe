// reduce.cu in OpenCL C.
kernel void reduce(global const float* x, global float* sums) {
    local float partial[256];
    uint i = get_local_id(0);
    partial[i] = x[get_global_id(0)];
    for (uint step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) {
            partial[i] += partial[i + step];
        }
    }
    if (i == 0) {
        sums[get_group_id(0)] = partial[0];
    }
}
