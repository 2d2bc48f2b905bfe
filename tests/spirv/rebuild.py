"""Compiles the shaders, runs them on lavapipe, and writes modules and launch files to `cases`.

It needs NumPy, cc, Vulkan's headers, glslang, SPIRV-Tools, slangc and naga, with lavapipe as the
first Vulkan device. `rebuild.py FOLDER` writes there instead, and adds forms that are too large to
keep: binaries with debug information, and glslang's listings.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
WIDE = len(sys.argv) > 1
CASES = Path(sys.argv[1]) if WIDE else HERE / "cases"
TYPES = {"u1": "U8", "i1": "I8", "i2": "I16", "u4": "U32", "f2": "F16", "f4": "F32"}


@dataclass
class Slot:
    binding: int | str
    data: np.ndarray
    kind: str = "storage"  # As reference.c has it.
    view: str = ""  # The fields of a `Surface`.
    is_checked: bool = False


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout


def build(source, flags, to):
    path = HERE / "shaders" / source
    if path.suffix == ".slang":
        run("slangc", path, "-target", "spirv", "-entry", "main", *flags, "-o", to)
    elif path.suffix == ".wgsl":
        run("naga", path, to)
    elif path.suffix == ".spvasm":
        run("spirv-as", "--target-env", "vulkan1.1", path, "-o", to)
    else:
        hlsl = ["-D", "-e", "main"] if path.suffix == ".hlsl" else []
        glslang = ["glslangValidator", "--target-env", "vulkan1.3", "-S", "comp"]
        return run(*glslang, *hlsl, *flags, path, "-o", to)


def modules(source, flags, forms):
    """Gives the suffix and contents of each form of a shader."""
    binary, text = SCRATCH / "module.spv", ["spirv-dis", "--no-indent", "--raw-id"]
    is_glslang = source.endswith((".comp", ".hlsl"))
    build(source, flags, binary)
    if WIDE or "plain" in forms:
        yield ".spvasm", run(*text, binary)
    if "opt" in forms or WIDE and not source.endswith(".spvasm"):
        run("spirv-opt", "-O", "--strip-debug", "--compact-ids", binary, "-o", binary)
        yield "_opt.spvasm", run(*text, binary)
    if WIDE and is_glslang:
        yield "_listing.txt", build(source, [*flags, "-H"], binary)
    if WIDE:
        for flag in ["-g", "-gVS"] if is_glslang else ["-O0", "-O3", "-g2"] * source.endswith(".slang"):
            build(source, [*flags, flag], binary)
            yield f"_{flag[1:]}.spv", binary.read_bytes()


def reference(source, flags, groups, slots):
    """What lavapipe leaves in each slot."""
    build(source, flags, SCRATCH / "reference.spv")
    files = [SCRATCH / f"{index}.bin" for index in range(len(slots))]
    for slot, file in zip(slots, files):
        slot.data.tofile(file)
    words = [word for slot, file in zip(slots, files) for word in (slot.kind, slot.binding, file)]
    run(SCRATCH / "reference", SCRATCH / "reference.spv", groups, *words)
    return [np.fromfile(file, slot.data.dtype) for slot, file in zip(slots, files)]


def saved(name, data):
    if not data.any():
        return f"Zeros({TYPES[data.dtype.str[1:]]}, {list(data.shape)})"
    np.save(CASES / f"{name}.npy", data)
    return f'File("{name}.npy")'


def case(source, slots, name=None, flags=(), forms=("opt",), groups=1, near="", size=None, results=None):
    name = name or source.split(".")[0]
    launch = f"{name}_{size}" if size else name
    results = results or reference(source, [f"-DSIZE={size}"] if size else flags, groups, slots)
    buffers, bind, expect = [], [], []
    for slot, result in zip(slots, results):
        key = f"b{slot.binding}".replace("[", "_").rstrip("]")
        buffers.append(f'"{key}": {saved(f"{name}.{key}", slot.data)}')
        held = f'Surface(buffer: "{key}", {slot.view})' if slot.view else f'"{key}"'
        if slot.kind != "address":
            bind.append(f'"{"push" if slot.kind == "push" else f"0:{slot.binding}"}": {held}')
        if slot.is_checked:
            to = saved(f"{launch}.{key}.expected", result.reshape(slot.data.shape))
            check = f'buffer: "{key}", to: {to}'
            expect.append(f"Near({check}, {near})" if near else f"Equal({check})")
    if addresses := [f'Buffer("b{it.binding}")' for it in slots if it.kind == "address"]:
        buffers.append(f'"push": Struct([{", ".join(addresses)}])')
        bind.append('"push": "push"')
    for suffix, contents in modules(source, flags, forms):
        (CASES / (name + suffix)).write_bytes(contents)
        fields = [f'program: "{name + suffix}"', f"grid: [{groups}]"]
        fields += [f"warp_size: {size}"] if size else []
        fields += [f"buffers: {{{', '.join(buffers)}}}", f"bind: {{{', '.join(bind)}}}"]
        fields += [f"expect: [{', '.join(expect)}, Clean]"]
        text = "".join(f"    {field},\n" for field in fields)
        (CASES / f"{launch}{suffix.split('.')[0]}.ron").write_text(f"Launch(\n{text})\n")


def words(count):
    """Random, after the ends of the signed and unsigned ranges."""
    data = np.random.default_rng(count).integers(0, 1 << 32, count, "u4")
    data[:3] = [0x80000000, 0xFFFFFFFF, 0x7FFFFFFF]
    return Slot(0, data)


def floats(binding, count, kind="storage"):
    """Sixteenths between -2 and 2, which every type of float holds exactly."""
    steps = np.random.default_rng(count).integers(-31, 32, count)
    return Slot(binding, (steps / 16).astype("f4"), kind)


def output(count, dtype="u4"):
    return Slot(1, np.zeros(count, dtype), is_checked=True)


def images():
    def image(binding, data, kind, view, is_checked=True):
        return Slot(binding, data, f"image:{kind}", view, is_checked)

    colours = np.random.default_rng(0).integers(0, 256, (4, 4, 4), "u1")
    faces = np.arange(-12, 12, dtype="i2").reshape(6, 2, 2)
    return [
        image(0, colours, "1:37:4:4:1:1", "channels: 4, texels: Normalized", False),
        output(192, "f4"),
        image(2, np.zeros((4, 4), "u4"), "1:98:4:4:1:1", "channels: 1"),
        image(3, np.zeros((2, 4, 2, 2), "f2"), "2:83:2:4:2:1", "channels: 2"),
        image(4, np.zeros((2, 2, 4, 4), "i1"), "5:38:4:2:1:2", "channels: 4, layered: true, texels: Normalized"),
        image(5, faces, "3:75:2:2:1:6", "layered: true", False),
    ]


def extensions(x):
    """With subgroups of 8."""
    u, v = x[:16].astype("i8"), x[16:].astype("i8")
    signed = x[:16].view("i4").astype("i8")
    f, rows = signed >> 26, []
    for i in range(16):
        def dot(left, right):
            return int(x[i : i + 1].view(left).astype("i8") @ x[i + 16 : i + 17].view(right).astype("i8"))

        base = i & 8
        alike = [j for j in range(base, base + 8) if u[j] % 3 == u[i] % 3]
        vector = [max((v[i] if j == i % 7 else u[i]) * 3 % 2**32, j + 1 if j < 4 else v[i]) for j in range(7)]
        rows += [signed.min(), u.sum() >> 8, 1001 * f.sum(), f.min() + 10100 * f.max()]
        rows += [dot("i1", "i1"), dot("i1", "u1"), min(dot("u1", "u1") + 0xFFFF0000, 2**32 - 1)]
        rows += [u[base + (i + 3) % 8], u[(i & 12) + (i + 1) % 4], sum(1 << j - base for j in alike), u[alike].sum()]
        rows += [min([u[j] for j in alike if j < i], default=-1), 3 << (i & 6), 0x3C00 + (i + 1) // 2]
        rows += [vector[2], vector[(i + 1) % 7]]
    return np.array(rows, "i8").astype("u4")


def pointers(x):
    n = x.view("i4")[:16]
    picked = x.view("i4")[np.arange(8, 24) - (n >> 30 == -2) + (n >> 30 == -1)]
    return np.stack([picked, np.fmod(n, -7), n % -7, n >> 30], 1).view("u4")


def descriptors():
    a, b = words(4).data, words(6).data
    rows = [[(a, b)[i % 2][i], (4, 6)[i % 2], b[i], 6] for i in range(4)]
    slots = [Slot("0[0]", a), Slot("0[1]", b), output(16)]
    case("descriptors.comp", slots, forms=["plain"], results=[None, None, np.array(rows, "u4")])


def main():
    both = ("plain", "opt")
    case("flow.comp", [words(32), output(256)], forms=both, groups=2)
    slots = [words(32), output(16 * 96)]
    case("integers.comp", slots, results=reference("integers.comp", ["-DREFERENCE"], 1, slots))
    x = words(32)
    case("extensions.comp", [x, output(256)], forms=["plain"], size=8, results=[None, extensions(x.data)])
    case("pointers.spvasm", [x, output(64)], forms=["plain"], results=[None, pointers(x.data)])
    texels = [Slot(at, words(16).data & mask, f"image:0:{kind}:16:1:1:1", "channels: 1", True)
              for at, kind, mask in [(0, 64, 0xFFFFFFFF), (2, 68, 0xFFFFFFFF), (3, 122, 0x7FDFFBFF)]]
    case("packed_texels.comp", [*texels, output(192, "f4")])
    descriptors()
    case("packing.comp", [words(16), output(160)])
    case("images.comp", images(), near="rel: 2e-7")
    case("structured.hlsl", [words(32), output(128)])
    case("generic.slang", [words(16), output(128)], forms=["plain"])
    case("histogram.wgsl", [words(32), output(192)], forms=["plain"])
    case("references.comp", [Slot(0, words(32).data, "address"), Slot(2, np.zeros(64, "u4"), "address"), output(64)], forms=both)
    tables = [floats(2, 180, "uniform"), floats(3, 12, "push")]
    case("layouts.comp", [floats(0, 104), output(47 + 4 * 41, "f4"), *tables], forms=both, near="rel: 1e-5, abs: 1e-7")
    for size in (4, 8, 32, 64):
        case("subgroups.comp", [words(72), output(72 * 26)], size=size)

    # lavapipe's inverse sine and cosine are only as close as Vulkan asks.
    slots = [floats(0, 24), output(640, "f4")]
    case("maths.comp", slots, near="rel: 1e-5, abs: 4e-4")
    algebraic = reference("maths.comp", ["-DALGEBRAIC"], 1, slots)
    for name, scalar, prefix, more, near in [
        ("maths_f64", "double", "d", ["-DALGEBRAIC"], "rel: 1e-5, abs: 1e-6"),
        ("maths_f16", "float16_t", "f16", [], "rel: 4e-3, abs: 8e-3"),
    ]:
        flags = [f"-DT={scalar}", f"-DV={prefix}vec3", f"-DM={prefix}mat3", *more]
        results = algebraic if more else reference("maths.comp", [], 1, slots)
        case("maths.comp", slots, name, flags, near=near, results=results)


with tempfile.TemporaryDirectory() as folder:
    SCRATCH = Path(folder)
    CASES.mkdir(exist_ok=True)
    run("cc", HERE / "reference.c", "-o", SCRATCH / "reference", "-lvulkan")
    main()
