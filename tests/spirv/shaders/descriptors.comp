#version 460
#extension GL_EXT_nonuniform_qualifier : require
// An array of buffers, indexed in each way. `descriptors` in rebuild.py gives the results.
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer In { uint x[]; } inputs[2];
layout(binding = 1) buffer Out { uvec4 y[]; };
layout(constant_id = 0) const int EXTRA = 2;
void main() {
    uint id = gl_LocalInvocationIndex, which = id % 2;
    y[id] = uvec4(inputs[nonuniformEXT(which)].x[id], inputs[nonuniformEXT(which)].x.length(), inputs[1].x[id], inputs[1].x.length());
    if (EXTRA < 2) y[id].x += inputs[EXTRA].x[0];
}
