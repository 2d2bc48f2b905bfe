#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
// A list that is linked by physical addresses.
layout(local_size_x = 16) in;
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 16) buffer Node { Node next; uint value; uint visits; };
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
layout(buffer_reference, buffer_reference_align = 4) buffer Bytes { uint8_t at[]; };
layout(binding = 1) buffer Out { uint y[]; };
layout(push_constant) uniform Push { Word words; Node nodes; };
Node after(Node node, uint steps) { for (; steps > 0; steps--) node = node.next; return node; }
void main() {
    uint id = gl_LocalInvocationIndex;
    Node own = nodes + id;
    own.next = nodes[(id * 5 + 3) % 16];
    own.value = words[id].value;
    memoryBarrierBuffer(); barrier();
    Node last = after(own, id % 5);
    atomicAdd(last.visits, 1);
    memoryBarrierBuffer(); barrier();
    y[4 * id] = Node(uvec2(last)).value;
    y[4 * id + 1] = own.visits + 16 * uint(last - nodes);
    y[4 * id + 2] = uint(Bytes(uint64_t(words) + 4).at[id]);
    y[4 * id + 3] = (words + 20 - int(id)).value;
}
