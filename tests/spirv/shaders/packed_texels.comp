#version 460
// Formats whose channels share a word.
layout(local_size_x = 16) in;
layout(binding = 0, rgb10_a2) uniform image1D fractions;
layout(binding = 1) buffer Out { vec4 y[]; };
layout(binding = 2, rgb10_a2ui) uniform uimage1D counts;
layout(binding = 3, r11f_g11f_b10f) uniform image1D lights;
void main() {
    int id = int(gl_LocalInvocationIndex);
    vec4 fraction = imageLoad(fractions, id), light = imageLoad(lights, id);
    uvec4 count = imageLoad(counts, id);
    y[3 * id] = round(fraction * 3069); y[3 * id + 1] = vec4(count); y[3 * id + 2] = light;
    imageStore(fractions, id, fraction.yzwx * 1.7 - 0.31);
    imageStore(counts, id, count.zxyw / 2);
    imageStore(lights, id, vec4(id - 2, id * 0.25, 96, 0));
}
