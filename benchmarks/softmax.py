"""A softmax of each row, in Triton. Running this file prints its PTX, and needs no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(logits, out, sums, columns, scale, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    at, inside = row * columns + column, column < columns
    x = tl.load(logits + at, mask=inside, other=-float("inf")) * scale
    powers = tl.exp(x - tl.max(x, 0))
    y = powers / tl.sum(powers, 0)
    tl.store(out + at, y, mask=inside)
    tl.store(sums + row, tl.sum(y * column, 0))


signature = dict(logits="*fp32", out="*fp32", sums="*fp32", columns="i32", scale="fp32", BLOCK="constexpr")
source = ASTSource(softmax, signature, constexprs={"BLOCK": 2048})
print(triton.compile(source, GPUTarget("cuda", 80, 32), {"num_warps": 8}).asm["ptx"], end="")
