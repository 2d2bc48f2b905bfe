"""Starts the driver through cuda-bindings, and moves arrays to and from the device."""

import numpy as np
from cuda.bindings import driver as cu


def ok(result):
    """What a call gave, which must have succeeded."""
    status, *values = result
    assert status == 0, status
    return values[0] if len(values) == 1 else values


def upload(array):
    address = int(ok(cu.cuMemAlloc(array.nbytes)))
    ok(cu.cuMemcpyHtoD(address, array, array.nbytes))
    return address


def download(address, shape, dtype="i4"):
    array = np.empty(shape, dtype)
    ok(cu.cuMemcpyDtoH(array, address, array.nbytes))
    return array


ok(cu.cuInit(0))
CONTEXT = ok(cu.cuDevicePrimaryCtxRetain(0))
ok(cu.cuCtxSetCurrent(CONTEXT))
