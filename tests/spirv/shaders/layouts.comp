#version 460
#extension GL_EXT_scalar_block_layout : require
// Whole structs and their parts, copied among layouts and kinds of memory.
layout(local_size_x = 2) in;
struct Inner { vec3 v; mat2x3 m[2]; float f; };
struct Outer { float f; Inner inner[2]; mat4x2 wide; };
layout(binding = 0, std430, row_major) readonly buffer In { Outer rows[]; };
layout(binding = 1, scalar) buffer Out { vec3 head; layout(row_major) mat3x2 turned[2]; mat4 inverses[2]; Outer packed[]; };
layout(binding = 2, std140) uniform Table { float scales[3]; layout(row_major) mat3x4 m; Outer columns[2]; };
layout(push_constant) uniform Push { float bias; layout(offset = 16, row_major) mat2 spin; vec2 list[2]; };
shared Outer staged[2];
void main() {
    uint id = gl_LocalInvocationIndex;
    staged[id] = rows[id];
    barrier();
    Outer o = staged[1 - id];
    o.inner[id].m[1 - id][id] += rows[id].inner[1].m[id][1 - id] * scales[id + 1];
    o.wide[id + 2].yx = spin * list[id] + spin[id] + bias;
    packed[id] = o;
    packed[2 + id] = columns[id];
    packed[2 + id].inner[id].v.zx = m[id + 1].wy;
    turned[id] = transpose(rows[id].inner[id].m[0]);
    turned[id][2 - id] = vec2(m[2][id], rows[id].wide[3][id]);
    inverses[id] = inverse(mat4(m) + mat4(8)) * determinant(inverse(spin + mat2(8)));
    if (id == 0) head = vec3(rows.length(), packed.length(), determinant(mat4(m)));
}
