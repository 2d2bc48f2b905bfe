"""Jobs for Numba, each checked against the CPU."""

import math

import numpy as np
from numba import cuda, float32
from numpy.testing import assert_allclose, assert_array_equal

from jobs import job, main, random

TILE = 8


@job
def tiled_product():
    @cuda.jit
    def multiply(a, b, c):
        left = cuda.shared.array((TILE, TILE), float32)
        right = cuda.shared.array((TILE, TILE), float32)
        column, row = cuda.grid(2)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            left[y, x] = a[row, start + x]
            right[y, x] = b[start + y, column]
            cuda.syncthreads()
            for k in range(TILE):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        c[row, column] = total

    a, b = (random.integers(-9, 9, shape).astype("f4") for shape in [(32, 24), (24, 40)])
    c = cuda.device_array((32, 40), "f4")
    multiply[(5, 4), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), c)
    assert_array_equal(c.copy_to_host(), a @ b)


@job
def histogram():
    @cuda.jit
    def count(values, bins, largest):
        for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
            cuda.atomic.add(bins, int(values[i] * bins.size), 1)
            cuda.atomic.max(largest, 0, values[i])

    values = random.random(5000)
    bins, largest = cuda.to_device(np.zeros(16, "i4")), cuda.to_device(np.zeros(1))
    count[4, 128](cuda.to_device(values), bins, largest)
    assert_array_equal(bins.copy_to_host(), np.histogram(values, 16, (0, 1))[0])
    assert largest[0] == values.max()


@job
def slices_and_streams():
    @cuda.jit
    def wave(x, y):
        i = cuda.grid(1)
        if i < x.size:
            y[i] = math.sin(x[i]) * math.exp(-x[i])

    stream, x = cuda.stream(), cuda.pinned_array(200)
    x[:] = random.random(200)
    y = cuda.managed_array(100)
    wave[2, 64, stream](cuda.to_device(x, stream)[::2], y)
    stream.synchronize()
    assert_allclose(y, np.sin(x[::2]) * np.exp(-x[::2]), rtol=1e-14)


@job
def reduction():
    values = random.integers(0, 1000, 20000)
    assert cuda.reduce(lambda a, b: a + b)(cuda.to_device(values)) == values.sum()


@job
def grid_barrier():
    @cuda.jit
    def rotate(rows):
        i, grid = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, rows.shape[0]):
            rows[row, i] = rows[row - 1, (i + 40) % rows.shape[1]] + 1
            grid.sync()

    rows = cuda.to_device(np.tile(np.arange(128), (4, 1)))
    rotate[4, 32](rows)
    assert_array_equal(rows.copy_to_host()[3], np.roll(np.arange(128), -120) + 3)


@job
def closing():
    values = random.random(8)
    kept = cuda.to_device(values), cuda.pinned_array(8)
    cuda.close()
    del kept
    assert_array_equal(cuda.to_device(values).copy_to_host(), values)


main()
