"""Jobs for tinygrad, each checked against the CPU. They need DEV=CUDA:PTX."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from tinygrad import Context, Device, Tensor, TinyJit, nn

from jobs import job, main, random

assert Device.DEFAULT == "CUDA"


def normal(*shape):
    return random.standard_normal(shape, "f4")


@job
def attention():
    q, k, v = (normal(2, 16, 8) for _ in range(3))
    weights = np.exp(q @ k.transpose(0, 2, 1) / np.sqrt(8))
    found = Tensor(q).scaled_dot_product_attention(Tensor(k), Tensor(v)).numpy()
    assert_allclose(found, weights / weights.sum(-1, keepdims=True) @ v, atol=1e-5)


@job
def convolution():
    image, filters = (random.integers(-5, 5, shape).astype("f4") for shape in [(1, 3, 12, 12), (4, 3, 3, 3)])
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (2, 3))
    found = Tensor(image).conv2d(Tensor(filters)).numpy()
    assert_array_equal(found, np.einsum("nchwij,fcij->nfhw", windows, filters))


@job
def training():
    """Two layers, by gradient descent. From the third step on, the JIT replays a graph."""
    rate, x, y, first, second = 0.05, normal(32, 8), normal(32, 4), normal(8, 16) / 3, normal(16, 4) / 4
    layers = [Tensor(first.copy()), Tensor(second.copy())]
    optimizer = nn.optim.SGD(layers, rate)

    @TinyJit
    def step(x, y):
        optimizer.zero_grad()
        loss = ((x @ layers[0]).relu() @ layers[1] - y).square().mean().backward()
        return loss.realize(*optimizer.schedule_step())

    for _ in range(6):
        with Context(TRAINING=1):
            loss = step(Tensor(x).realize(), Tensor(y).realize()).item()
        hidden = np.maximum(x @ first, 0)
        error = hidden @ second - y
        assert_allclose(loss, np.mean(error**2), rtol=1e-5)
        slope = 2 * error / error.size
        first = first - rate * x.T @ (slope @ second.T * (hidden > 0))
        second = second - rate * hidden.T @ slope
    assert_allclose(layers[0].numpy(), first, atol=1e-5)
    assert_allclose(layers[1].numpy(), second, atol=1e-5)


main()
