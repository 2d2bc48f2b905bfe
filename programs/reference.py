#!/usr/bin/env python3
"""Computes the .npy files of these programs with NumPy, independently of warpstep."""

from pathlib import Path

import numpy as np


def save(name, array, dtype):
    np.save(Path(__file__).parent / name, np.ascontiguousarray(array, dtype))


def random_bits(count, seed, bits):
    """The top bits of SplitMix64's outputs, as `Random` in a launch file takes them."""
    z = np.uint64(seed) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (z ^ (z >> np.uint64(31))) >> np.uint64(64 - bits)


def julia_steps(width, height, cx, cy, limit):
    pixel = np.float32(3.2) / np.float32(width)
    columns, rows = np.arange(width) - width // 2, height // 2 - np.arange(height)
    x, y = np.meshgrid(np.float32(columns) * pixel, np.float32(rows) * pixel)
    inside, steps = np.ones(x.shape, bool), np.zeros(x.shape, int)
    with np.errstate(all="ignore"):
        for _ in range(limit):
            inside &= x * x + y * y <= 4
            steps += inside
            x, y = x * x - y * y + np.float32(cx), (x + x) * y + np.float32(cy)
    return steps


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


save("julia/row_steps.expected.npy", julia_steps(480, 288, -0.8, 0.156, 256).sum(1), "<u4")
save("collatz/steps.expected.npy", [collatz_steps(n) for n in range(1, 33)], "<u4")
save("reduce/sums.expected.npy", (random_bits(2048, 1, 24) / 2**24).reshape(8, 256).sum(1), "<f8")
save("scan/totals.expected.npy", np.arange(64).reshape(2, 32).cumsum(1).ravel(), "<i4")

bins = np.digitize(random_bits(10000, 2, 8), [2, 4, 8, 16, 32, 64, 128])
save("histogram/counts.expected.npy", np.bincount(bins, minlength=8), "<u4")

matrix = np.add.outer(np.arange(20), np.arange(35) / 100)
save("transpose/in.npy", matrix, "<f4")
save("transpose/out.expected.npy", matrix.T, "<f4")

save("tiles/out.expected.npy", np.arange(36 * 40).reshape(36, 40).T, "<f4")
save("cluster/counts.expected.npy", np.bincount(random_bits(768, 3, 8).astype(int), minlength=256), "<u4")

keys = random_bits(512, 3, 8).astype(int) % 8
save("tally/counts.expected.npy", np.bincount(keys, minlength=8), "<u4")

half = np.float16(random_bits(256, 4, 24) / 2**24)
save("halves/y.expected.npy", half * half * np.float16(3 - 2 * np.float64(half)), "<f4")


def footprint(count, side):
    """The first texel of each pair that `zoom` blends, and the weight of the second."""
    texels = np.float64(np.float32(np.arange(count)) * np.float32(0.07)) * side
    fixed = np.floor((texels - 0.5) * 256 + 0.5).astype(int)
    return fixed // 256, fixed % 256 / 256


tile = np.float64(np.float32(random_bits(16, 3, 8).reshape(4, 4)) / np.float32(255))
tile = np.pad(np.pad(tile, [(0, 0), (16, 16)], "wrap"), [(16, 16), (0, 0)], "symmetric")
(left, across), (top, down) = footprint(40, 4), footprint(24, 4)
rows = tile[:, left + 16] * (1 - across) + tile[:, left + 17] * across
picture = rows[top + 16] * (1 - down[:, None]) + rows[top + 17] * down[:, None]
save("zoom/picture.expected.npy", picture, "<f4")


def random_halves(rows, columns, seed):
    return np.float32(random_bits(rows * columns, seed, 11) / 2**11).reshape(rows, columns)


def product(a, b):
    """In f32, one term at a time."""
    return sum(np.outer(column, row) for column, row in zip(a.T, b))


save("matmul/c.expected.npy", product(random_halves(128, 1024, 3), random_halves(1024, 128, 4)), "<f4")
save("warpgroup/c.expected.npy", product(random_halves(64, 64, 7), random_halves(8, 64, 8).T), "<f4")

pairs = random_halves(16, 32, 5).reshape(-1, 2)
pruned = pairs * (pairs.argmax(1)[:, None] == [0, 1])
save("sparse/c.expected.npy", product(pruned.reshape(16, 32), random_halves(8, 32, 6).T), "<f4")
