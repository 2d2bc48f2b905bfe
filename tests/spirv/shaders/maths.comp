#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
// GLSL.std.450 on floats. With T defined, in that type, checked against the same in floats.
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer In { float x[]; };
layout(binding = 1) buffer Out { float y[]; };
#ifndef T
#define T float
#define V vec3
#define M mat3
#endif
uint at;
void put(T v) { y[at++] = float(v); }
void put(V v) { put(v.x); put(v.y); put(v.z); }
void main() {
    uint id = gl_LocalInvocationIndex;
    at = 80 * id;
    T a = T(x[id]), b = T(x[id + 8]), c = T(x[id + 16]), p = abs(a) + T(0.5), whole;
    V u = V(a, b, c), v = V(c, p, a), n = normalize(v);
    int e;
    put(roundEven(a * T(8))); put(round(a + T(0.03125))); put(trunc(a)); put(floor(a)); put(ceil(a)); put(fract(a));
    put(sign(a)); put(mod(a, T(0.75))); put(mod(a, T(-0.75))); put(modf(a, whole)); put(whole);
    put(frexp(p, e)); put(T(e)); put(ldexp(a, int(id) - 4)); put(sqrt(p)); put(inversesqrt(p));
    put(min(a, b)); put(max(a, b)); put(clamp(a, T(-1), p)); put(mix(a, b, c)); put(step(a, b));
    put(smoothstep(T(-1), p, b)); put(fma(a, b, c)); put(length(u)); put(distance(u, v)); put(a / p);
    put(n); put(cross(u, v)); put(faceforward(u, v, n.zxy)); put(reflect(u, n)); put(refract(normalize(u), n, p));
    M m = outerProduct(u, v) * T(0.0625) + M(T(2));
    put(determinant(m)); put(inverse(m) * u); put(v * transpose(m)); put((m * matrixCompMult(m, m))[id % 3]);
    put(T(isnan(a)) + T(isinf(p / T(id))));
#ifndef ALGEBRAIC
    put(radians(a)); put(degrees(a)); put(sin(a)); put(cos(a)); put(tan(a / T(2))); put(asin(a / T(2))); put(acos(a / T(2)));
    put(atan(a)); put(atan(a, b)); put(sinh(a)); put(cosh(a)); put(tanh(a)); put(asinh(a)); put(acosh(p + T(1)));
    put(atanh(a / T(4))); put(pow(p, b)); put(exp(a)); put(log(p)); put(exp2(a)); put(log2(p));
#endif
}
