"""A Numba kernel that lacks a barrier, for `warpstep exec --check` to find."""

import numpy as np
from numba import cuda, int32


@cuda.jit
def reverse(values):
    staged = cuda.shared.array(64, int32)
    i = cuda.threadIdx.x
    staged[i] = values[i]
    values[i] = staged[63 - i]


reverse[1, 64](cuda.to_device(np.arange(64, dtype="i4")))
cuda.synchronize()
