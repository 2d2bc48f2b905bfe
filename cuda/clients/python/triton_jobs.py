"""Jobs for Triton, each checked against the CPU."""

import numpy as np
import triton
import triton.language as tl
from numpy.testing import assert_allclose, assert_array_equal

from device import download, upload
from jobs import job, main, random


class Buffer:
    """All that Triton needs of a tensor."""

    def __init__(self, array):
        self.dtype, self.shape, self.address = array.dtype, array.shape, upload(array)

    def data_ptr(self):
        return self.address

    def numpy(self):
        return download(self.address, self.shape, self.dtype)


@triton.jit
def softmax_rows(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(source + at, mask=columns < width, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(target + at, powers / tl.sum(powers), mask=columns < width)


@job
def softmax():
    x = random.standard_normal((12, 200), "f4")
    y = Buffer(np.zeros_like(x))
    softmax_rows[(12,)](Buffer(x), y, 200, 256)
    assert_allclose(y.numpy(), np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


@triton.jit
def multiply(a, b, c, n, TILE: tl.constexpr):
    side = tl.arange(0, TILE)
    rows, columns = tl.program_id(0) * TILE + side[:, None], tl.program_id(1) * TILE + side[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, n, TILE):
        total += tl.dot(tl.load(a + rows * n + k + side[None, :]), tl.load(b + (k + side[:, None]) * n + columns))
    tl.store(c + rows * n + columns, total)


@job
def tensor_cores():
    a, b = random.integers(-4, 4, (2, 128, 128)).astype("f2")
    c = Buffer(np.zeros((128, 128), "f4"))
    multiply[(2, 2)](Buffer(a), Buffer(b), c, 128, 64)
    assert_array_equal(c.numpy(), a.astype("f4") @ b.astype("f4"))


@triton.jit
def scan_rows(source, target, totals, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    sums = tl.cumsum(tl.load(source + tl.program_id(0) * BLOCK + columns))
    tl.store(target + tl.program_id(0) * BLOCK + columns, sums)
    tl.atomic_add(totals + columns, sums)


@job
def scan_and_atomics():
    x = random.integers(0, 100, (6, 512), "i4")
    y, totals = Buffer(np.zeros_like(x)), Buffer(np.zeros(512, "i4"))
    scan_rows[(6,)](Buffer(x), y, totals, 512)
    assert_array_equal(y.numpy(), x.cumsum(1))
    assert_array_equal(totals.numpy(), x.cumsum(1).sum(0))


main()
