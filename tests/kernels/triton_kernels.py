"""The kernels of test_triton.py, among host code that cannot run."""

import torch
import triton
import triton.language as tl
from factors import FACTOR

x = torch.rand(96, device="nowhere")


@triton.jit
def double(x, y, n, BLOCK: tl.constexpr, MASKED: tl.constexpr = True):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if MASKED:  # noqa: SIM108
        values = tl.load(x + at, mask=at < n)
    else:
        values = tl.load(x + at)
    tl.store(y + at, 2 * values, mask=at < n)


CONFIGS = [triton.Config({"BLOCK": size}, num_warps=1) for size in (64, 16, 1024)]


@triton.autotune(CONFIGS, key=["n"])
@triton.heuristics({"EVEN": lambda args: args["x"].numel() % args["BLOCK"] == 0})
@triton.jit
def tuned(x, y, n, BLOCK: tl.constexpr, EVEN: tl.constexpr, WRONG_IF_EVEN: tl.constexpr = False):
    tl.static_assert(BLOCK < 1024)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    factor = 3 if EVEN and WRONG_IF_EVEN else 2
    tl.store(y + at, factor * tl.load(x + at, mask=at < n), mask=at < n)


@triton.autotune([triton.Config({"BLOCK": 96})], key=[])
@triton.jit
def tuned_badly(x, y, BLOCK: tl.constexpr):
    double(x, y, 96, BLOCK)


@triton.jit
def twice(values):
    return 2 * values


@triton.jit
def with_words(x, y, TYPE: tl.constexpr, FUNCTION: tl.constexpr, MODE: tl.constexpr):
    at = tl.arange(0, 128)
    values = FUNCTION(tl.load(x + at, mask=at < 96).to(TYPE))
    tl.store(y + at, -values if MODE == "negated" else values, mask=at < 96)


@triton.jit
def scale(x, y):
    at = tl.arange(0, 128)
    tl.store(y + at, FACTOR * tl.load(x + at, mask=at < 96), mask=at < 96)


@triton.jit
def last_tile(a, y):
    tiles = (
        a if isinstance(a, tl.tensor_descriptor) else tl.make_tensor_descriptor(a, [16, 32], [32, 1], [8, 16])
    )
    tl.store(y + 16 * tl.arange(0, 8)[:, None] + tl.arange(0, 16)[None, :], tiles.load([8, 16]))


@triton.autotune([triton.Config({"BLOCK": len(x)})], key=[])
@triton.jit
def needs_torch(y, BLOCK: tl.constexpr):
    tl.store(y, BLOCK)


double[(1,)](x, x, 96, 128)
