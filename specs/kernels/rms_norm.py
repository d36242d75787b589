import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": 128}, num_warps=2), triton.Config({"BLOCK": 512})], key=["columns"])
@triton.heuristics({"HAS_WEIGHT": lambda args: args["weight"] is not None})
@triton.jit
def rms_norm(x, weight, y, columns, eps, BLOCK: tl.constexpr, HAS_WEIGHT: tl.constexpr):
    """Divide each row by its root mean square. One program takes one row."""
    first = tl.program_id(0) * columns
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + first + at, mask=at < columns, other=0).to(tl.float32)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares) / columns + eps)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        scaled = tl.load(x + first + at, mask=at < columns).to(tl.float32) * scale
        if HAS_WEIGHT:
            scaled *= tl.load(weight + at, mask=at < columns)
        tl.store(y + first + at, scaled, mask=at < columns)
