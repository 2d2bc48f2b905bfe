"""Jobs for cuda-bindings and NVRTC, each checked against the CPU. They need `--arch sm_90`."""

import ctypes
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cuda import core
from cuda.bindings import driver as cu
from cuda.bindings import nvjitlink, nvrtc
from cuda.pathfinder import find_nvidia_header_directory
from numpy.testing import assert_array_equal

from device import CONTEXT, download, ok, upload
from jobs import job, main, random

Error = cu.CUresult
INCLUDES = [f"-I{find_nvidia_header_directory(name)}" for name in ["cudart", "cccl"]]


def build(source, *options, form="CUBIN"):
    program = ok(nvrtc.nvrtcCreateProgram(source.encode(), b"job.cu", 0, [], []))
    options = [option.encode() for option in ["-arch=sm_90", *INCLUDES, *options]]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytes(ok(nvrtc.nvrtcGetProgramLogSize(program)))
    ok(nvrtc.nvrtcGetProgramLog(program, log))
    assert status == 0, log.decode()
    image = bytes(ok(getattr(nvrtc, f"nvrtcGet{form}Size")(program)))
    ok(getattr(nvrtc, f"nvrtcGet{form}")(program, image))
    return image


def load(image):
    return ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(image)), b"kernel"))


def pack(*values):
    """Arguments of 64 bits, or objects that the bindings know."""
    return values, tuple(ctypes.c_uint64 if isinstance(value, int) else None for value in values)


def launch(kernel, blocks, threads, *values, stream=0):
    return cu.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, pack(*values), 0)


def host_view(address, count):
    return np.ctypeslib.as_array((ctypes.c_int * count).from_address(int(address)))


KERNEL = 'extern "C" __global__ void kernel'
AFFINE_IMAGE = build(KERNEL + "(int *x, long a, long b) { x += blockIdx.x * blockDim.x + threadIdx.x; *x = *x * a + b; }")
AFFINE = load(AFFINE_IMAGE)


@job
def kinds_of_memory():
    own = np.zeros(64, "i4")
    ok(cu.cuMemHostRegister(own.ctypes.data, own.nbytes, cu.CU_MEMHOSTREGISTER_DEVICEMAP))
    for address in [ok(cu.cuMemAllocManaged(256, 1)), ok(cu.cuMemAllocHost(256)), own.ctypes.data]:
        host_view(address, 64)[:] = range(64)
        ok(launch(AFFINE, 2, 32, int(address), 3, 1))
        ok(cu.cuCtxSynchronize())
        assert_array_equal(host_view(address, 64), np.arange(64) * 3 + 1)
    ok(cu.cuMemHostUnregister(own.ctypes.data))


@job
def copies_and_fills():
    address, pitch = ok(cu.cuMemAllocPitch(40, 6, 4))
    ok(cu.cuMemsetD2D32(address, pitch, 7, 10, 6))
    patch, copy = random.integers(0, 99, (2, 3), "i4"), cu.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcHost, copy.srcPitch = cu.CUmemorytype(1), patch.ctypes.data, 12
    copy.dstMemoryType, copy.dstDevice, copy.dstPitch = cu.CUmemorytype(2), address, pitch
    copy.dstXInBytes, copy.dstY, copy.WidthInBytes, copy.Height = 16, 3, 12, 2
    ok(cu.cuMemcpy2D(copy))
    expected = np.full((6, 10), 7)
    expected[3:5, 4:7] = patch
    assert_array_equal(download(address, (6, pitch // 4))[:, :10], expected)

    stream, x, y = ok(cu.cuStreamCreate(0)), upload(patch), upload(np.zeros(6, "i4"))
    order = cu.CUmemcpyAttributes()
    order.srcAccessOrder = cu.CUmemcpySrcAccessOrder.CU_MEMCPY_SRC_ACCESS_ORDER_STREAM
    targets, sources = ([cu.CUdeviceptr(at) for at in ends] for ends in [(y, y + 12), (x + 12, x)])
    ok(cu.cuMemcpyBatchAsync(targets, sources, [12, 12], 2, [order], [0], 1, stream))
    ok(cu.cuStreamSynchronize(stream))
    assert_array_equal(download(y, (2, 3)), patch[::-1])

    box = cu.CUDA_MEMCPY3D_BATCH_OP()
    box.src.type = box.dst.type = cu.CUmemcpy3DOperandType.CU_MEMCPY_OPERAND_TYPE_POINTER
    box.src.op.ptr.ptr, box.src.op.ptr.rowLength, box.dst.op.ptr.ptr = int(address) + 3 * pitch + 20, pitch, y
    box.extent.width, box.extent.height, box.extent.depth, box.srcAccessOrder = 12, 2, 1, order.srcAccessOrder
    ok(cu.cuMemcpy3DBatchAsync(1, [box], 0, stream))
    assert_array_equal(download(y, (2, 3)), expected[3:5, 5:8])


@job
def library_with_variables():
    source = "__constant__ int table[32]; __device__ int total = 5;" + KERNEL
    image = build(source + "() { atomicAdd(&total, table[threadIdx.x]); }", form="PTX")
    library = ok(cu.cuLibraryLoadData(image, [], [], 0, [], [], 0))
    table = random.integers(0, 99, 32, "i4")
    ok(cu.cuMemcpyHtoD(ok(cu.cuLibraryGetGlobal(library, b"table"))[0], table, 128))
    kernel = ok(cu.cuKernelGetFunction(ok(cu.cuLibraryGetKernel(library, b"kernel"))))
    for _ in range(2):
        ok(cu.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0))
    assert download(ok(cu.cuLibraryGetGlobal(library, b"total"))[0], 1) == 5 + 2 * table.sum()


@job
def linking():
    parts = ["__device__ int cube(int x) { return x * x * x; }"]
    parts.append("__device__ int cube(int);" + KERNEL + "(int *x) { x[threadIdx.x] = cube(threadIdx.x); }")
    texts = [build(part, "-rdc=true", form="PTX") for part in parts]
    linker = ok(cu.cuLinkCreate(0, [], []))
    for text in texts:
        ok(cu.cuLinkAddData(linker, cu.CUjitInputType.CU_JIT_INPUT_PTX, text, len(text), b"part", 0, [], []))
    images = [ok(cu.cuLinkComplete(linker))[0]]
    for options, kind, inputs in [
        ([], nvjitlink.InputType.PTX, texts),
        ([], nvjitlink.InputType.CUBIN, [build(part, "-rdc=true") for part in parts]),
        (["-lto"], nvjitlink.InputType.LTOIR, [build(part, "-dlto", form="LTOIR") for part in parts]),
    ]:
        handle = nvjitlink.create(1 + len(options), ["-arch=sm_90", *options])
        for index, data in enumerate(inputs):
            nvjitlink.add_data(handle, kind, data, len(data), f"part{index}")
        nvjitlink.complete(handle)
        images.append(bytearray(nvjitlink.get_linked_cubin_size(handle)))
        nvjitlink.get_linked_cubin(handle, images[-1])
    for image in images:
        x = upload(np.zeros(32, "i4"))
        ok(launch(load(image), 1, 32, x))
        assert_array_equal(download(x, 32), np.arange(32) ** 3)


@job
def captured_graph():
    first, second = cu.CUstream(cu.CU_STREAM_PER_THREAD), ok(cu.cuStreamCreate(0))
    event, x, y = ok(cu.cuEventCreate(0)), upload(np.arange(32, dtype="i4")), upload(np.zeros(32, "i4"))

    def capture(step):
        ok(cu.cuStreamBeginCapture(first, cu.CUstreamCaptureMode(0)))
        ok(launch(AFFINE, 1, 32, x, 2, step, stream=first))
        ok(cu.cuEventRecord(event, first))
        ok(cu.cuStreamWaitEvent(second, event, 0))
        ok(cu.cuMemcpyDtoDAsync(y, x, 128, second))
        ok(cu.cuEventRecord(event, second))
        ok(cu.cuStreamWaitEvent(first, event, 0))
        return ok(cu.cuStreamEndCapture(first))

    graph = ok(cu.cuGraphInstantiate(capture(1), 0))
    assert not download(y, 32).any()
    for _ in range(3):
        ok(cu.cuGraphLaunch(graph, first))
    ok(cu.cuGraphExecUpdate(graph, capture(100)))
    ok(cu.cuGraphLaunch(graph, first))
    assert_array_equal(download(y, 32), (np.arange(32) * 8 + 7) * 2 + 100)

    clone = ok(cu.cuGraphClone(capture(1)))
    sources, targets, _, count = ok(cu.cuGraphGetEdges(clone, 1))
    assert [count, *(ok(cu.cuGraphNodeGetType(node)) for node in sources + targets)] == [1, 0, 1]
    ok(cu.cuGraphAddEmptyNode(clone, [], 0))
    assert cu.cuGraphExecUpdate(graph, clone)[0] == Error.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE


@job
def graph_owns_object():
    ended = threading.Event()
    destructor = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: ended.set())
    thing = ok(cu.cuUserObjectCreate(0, cu.CUhostFn(ctypes.cast(destructor, ctypes.c_void_p).value), 1, 1))
    graph = ok(cu.cuGraphCreate(0))
    ok(cu.cuGraphRetainUserObject(graph, thing, 1, 1))
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    ok(cu.cuGraphDestroy(graph))
    assert not ended.wait(0.05)
    ok(cu.cuGraphExecDestroy(executable))
    assert ended.wait(60)


@job
def through_cuda_core():
    device = core.Device()
    device.set_current()
    stream, builder = device.create_stream(), device.create_graph_builder().begin_building()
    x, kernel = upload(np.arange(32, dtype="i4")), core.ObjectCode.from_cubin(AFFINE_IMAGE).get_kernel("kernel")
    core.launch(builder, core.LaunchConfig(grid=1, block=32), kernel, x, np.int64(3), np.int64(2))
    builder.end_building().complete().launch(stream)
    stream.sync()
    assert_array_equal(download(x, 32), np.arange(32) * 3 + 2)


@job
def spoiled_captures():
    stream, other, event = ok(cu.cuStreamCreate(0)), ok(cu.cuStreamCreate(0)), ok(cu.cuEventCreate(0))
    x = upload(np.zeros(1, "i4"))

    def fork():
        ok(cu.cuEventRecord(event, stream))
        ok(cu.cuStreamWaitEvent(other, event, 0))
        return cu.cuMemsetD32Async(x, 1, 1, other)

    # The mode, what is tried, and the codes of that and of the capture's end.
    for mode, call, *expected in [
        (0, lambda: cu.cuStreamSynchronize(stream), 900, 901),
        (0, lambda: cu.cuMemAlloc(4), 900, 901),
        (2, lambda: cu.cuMemAlloc(4), 0, 0),
        (0, lambda: cu.cuMemsetD32(x, 1, 1), 906, 901),
        (0, fork, 0, 904),
    ]:
        ok(cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode(mode)))
        assert ok(cu.cuStreamGetCaptureInfo(stream))[0] == 1
        assert [call()[0], cu.cuStreamEndCapture(stream)[0]] == expected


@job
def filtered_texture():
    image, shape = random.integers(0, 99, (4, 8)).astype("f4"), cu.CUDA_ARRAY_DESCRIPTOR()
    shape.Width, shape.Height, shape.NumChannels, shape.Format = 8, 4, 1, cu.CUarray_format.CU_AD_FORMAT_FLOAT
    array, copy = ok(cu.cuArrayCreate(shape)), cu.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcHost, copy.srcPitch = cu.CUmemorytype(1), image.ctypes.data, 32
    copy.dstMemoryType, copy.dstArray, copy.WidthInBytes, copy.Height = cu.CUmemorytype(3), array, 32, 4
    ok(cu.cuMemcpy2D(copy))
    resource, sampling = cu.CUDA_RESOURCE_DESC(), cu.CUDA_TEXTURE_DESC()
    resource.res.array.hArray = array
    sampling.filterMode, sampling.addressMode = cu.CUfilter_mode(1), [cu.CUaddress_mode(1)] * 3
    texture, out = ok(cu.cuTexObjectCreate(resource, sampling, None)), upload(np.zeros_like(image))
    body = "{ out[blockIdx.x * 8 + threadIdx.x] = tex2D<float>(t, threadIdx.x + 1.f, blockIdx.x + .5f); }"
    ok(launch(load(build(KERNEL + "(cudaTextureObject_t t, float *out)" + body)), 4, 8, int(texture), out))
    assert_array_equal(download(out, (4, 8), "f4"), (image + image[:, [1, 2, 3, 4, 5, 6, 7, 7]]) / 2)
    assert int(ok(cu.cuTexObjectGetResourceDesc(texture)).res.array.hArray) == int(array)
    assert ok(cu.cuTexObjectGetTextureDesc(texture)).filterMode == sampling.filterMode


@job
def tensor_map():
    source = "struct alignas(64) Map { char bytes[128]; };" + KERNEL + r"""(const __grid_constant__ Map map, int *out) {
        alignas(128) __shared__ int tile[32];
        __shared__ long barrier;
        unsigned to = __cvta_generic_to_shared(tile), full = __cvta_generic_to_shared(&barrier);
        if (threadIdx.x == 0) asm volatile(
            "mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
            "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 128;"
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {4, 3}], [%1];"
            :: "r"(to), "r"(full), "l"(&map) : "memory");
        __syncthreads();
        asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }"
            :: "r"(full) : "memory");
        out[threadIdx.x] = tile[threadIdx.x];
    }"""
    kernel, out = load(build(source)), upload(np.zeros(32, "i4"))
    first, second = random.integers(0, 99, (2, 16, 16), "i4")
    wide, narrow = (lambda *all: list(map(cu.cuuint64_t, all))), (lambda *all: list(map(cu.cuuint32_t, all)))
    tensor = ok(cu.cuTensorMapEncodeTiled(
        cu.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_INT32, 2, upload(first), wide(16, 16), wide(64), narrow(8, 4),
        narrow(1, 1), cu.CUtensorMapInterleave(0), cu.CUtensorMapSwizzle(0), cu.CUtensorMapL2promotion(0),
        cu.CUtensorMapFloatOOBfill(0),
    ))
    for matrix in [first, second]:
        ok(launch(kernel, 1, 32, tensor, out))
        assert_array_equal(download(out, (4, 8)), matrix[3:7, 4:12])
        ok(cu.cuTensorMapReplaceAddress(tensor, upload(second)))


@job
def cooperative_launch():
    kernel = load(build("#include <cooperative_groups.h>\n" + KERNEL + """(int *x, int *y) {
        auto grid = cooperative_groups::this_grid();
        int i = grid.thread_rank();
        x[i] = i * i;
        grid.sync();
        y[i] = x[grid.size() - 1 - i];
    }"""))
    x, y = (upload(np.zeros(256, "i4")) for _ in range(2))
    ok(cu.cuLaunchCooperativeKernel(kernel, 4, 1, 1, 64, 1, 1, 0, 0, pack(x, y)))
    assert_array_equal(download(y, 256), np.arange(256)[::-1] ** 2)
    processors = ok(cu.cuDeviceGetAttribute(cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0))
    most = processors * ok(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, 64, 0))
    (status,) = cu.cuLaunchCooperativeKernel(kernel, most + 1, 1, 1, 64, 1, 1, 0, 0, pack(x, y))
    assert status == Error.CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE


@job
def cluster_launch():
    kernel = load(build(KERNEL + """(int *out) {
        __shared__ int own[32];
        own[threadIdx.x] = blockIdx.x * 32 + threadIdx.x;
        __cluster_barrier_arrive(), __cluster_barrier_wait();
        int *other = (int *)__cluster_map_shared_rank(own, __clusterRelativeBlockRank() ^ 1);
        out[blockIdx.x * 32 + threadIdx.x] = other[threadIdx.x];
        __cluster_barrier_arrive(), __cluster_barrier_wait();
    }"""))
    cluster, config, out = cu.CUlaunchAttribute(), cu.CUlaunchConfig(), upload(np.zeros(128, "i4"))
    cluster.id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z = 2, 1, 1
    config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1
    config.gridDimX, config.blockDimX, config.attrs, config.numAttrs = 4, 32, [cluster], 1
    ok(cu.cuLaunchKernelEx(config, kernel, pack(out), 0))
    assert_array_equal(download(out, 128), np.arange(128) ^ 32)


@job
def host_threads():
    def work(step):
        assert cu.cuMemAlloc(4)[0] == Error.CUDA_ERROR_INVALID_CONTEXT
        ok(cu.cuCtxPushCurrent(CONTEXT))
        stream, x = ok(cu.cuStreamCreate(1)), upload(np.zeros(32, "i4"))
        for _ in range(20):
            ok(launch(AFFINE, 1, 32, x, 1, step, stream=stream))
        ok(cu.cuStreamSynchronize(stream))
        found = download(x, 32)
        ok(cu.cuCtxPopCurrent())
        ok(cu.cuMemFree(x))
        return found

    with ThreadPoolExecutor(16) as pool:
        assert_array_equal(list(pool.map(work, range(32))), np.outer(range(32), [20] * 32))


@job
def error_codes():
    x = upload(np.zeros(8, "i4"))
    for expected, (status, *_) in [
        ("INVALID_DEVICE", cu.cuDeviceGet(1)),
        ("OUT_OF_MEMORY", cu.cuMemAlloc(1 << 60)),
        ("INVALID_VALUE", cu.cuMemFree(x + 4)),
        ("INVALID_VALUE", cu.cuMemsetD32(x, 0, 9)),
        ("INVALID_VALUE", launch(AFFINE, 1, 2048, x, 1, 1)),
        ("INVALID_HANDLE", cu.cuEventQuery(cu.CUevent(24))),
        ("INVALID_PTX", cu.cuModuleLoadData(b".version 8.0\n.target sm_80\nnonsense\0")),
        ("NOT_FOUND", cu.cuModuleGetFunction(ok(cu.cuFuncGetModule(AFFINE)), b"absent")),
        ("NOT_SUPPORTED", cu.cuIpcGetMemHandle(x)),
    ]:
        assert ok(cu.cuGetErrorName(status)).decode() == "CUDA_ERROR_" + expected, (status, expected)
    ok(cu.cuCtxSynchronize())


@job
def sticky_errors():
    """A pointer to the host's own memory faults, which spoils that context and no other."""
    context, own = ok(cu.cuCtxCreate(None, 0, 0)), np.zeros(32, "i4")
    ok(launch(load(AFFINE_IMAGE), 1, 32, own.ctypes.data, 1, 1))
    for status, *_ in [cu.cuCtxSynchronize(), cu.cuMemAlloc(4), cu.cuStreamQuery(0), cu.cuCtxSynchronize()]:
        assert status == Error.CUDA_ERROR_ILLEGAL_ADDRESS
    assert not own.any()
    ok(cu.cuCtxDestroy(context))
    ok(cu.cuCtxSynchronize())


@job
def whole_header():
    """Every function of cuda.h is exported, and each version of it is found by its name."""
    folder, library = Path(find_nvidia_header_directory("cudart")), ctypes.CDLL("libcuda.so.1")
    names = re.findall(r"CUresult CUDAAPI (cu\w+) ?\(", (folder / "cuda.h").read_text())
    assert len(names) > 400 and [name for name in names if not hasattr(library, name)] == []
    types = re.findall(r"\*PFN_(cu\w+?)_v(\d+)(_pt..)?\)", (folder / "cudaTypedefs.h").read_text())
    found = {(name, version, suffix): ok(cu.cuGetProcAddress(name.encode(), int(version), 2 if suffix else 1))[0]
             for name, version, suffix in types}
    assert len(found) > 400 and [key for key, address in found.items() if not address] == []


main()
