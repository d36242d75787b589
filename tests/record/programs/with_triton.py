"""Triton kernels, with the script that launches them."""

import triton
import triton.language as tl


@triton.jit
def doubled(x):
    return 2 * x


@triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["columns"])})
@triton.jit
def scale_rows(
    x_ptr,
    y_ptr,
    bias_ptr,
    columns,
    factor,
    STEP: tl.constexpr,
    SUM: tl.constexpr,
    MODE: tl.constexpr,
    BLOCK: tl.constexpr,
):
    at = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    x = STEP(tl.load(x_ptr + at, inside, 0).to(SUM))
    if MODE == "centered":
        x -= tl.sum(x) / columns
    if bias_ptr is not None:
        x += tl.load(bias_ptr)
    tl.store(y_ptr + at, x * factor, inside)


@triton.autotune([triton.Config({"BLOCK": 32}, num_warps=1), triton.Config({"BLOCK": 64}, num_warps=2)], [])
@triton.jit
def negate(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y_ptr + at, -tl.load(x_ptr + at, at < n), at < n)


@triton.jit
def add_one(source, result):
    result.store([tl.program_id(0) * 8, 0], source.load([tl.program_id(0) * 8, 0]) + 1)


if __name__ == "__main__":
    import torch
    from triton.tools.tensor_descriptor import TensorDescriptor

    torch.manual_seed(0)
    x, y = torch.randn(4, 20, dtype=torch.bfloat16).cuda(), torch.empty(4, 20, device="cuda")
    scale_rows[(4,)](x, y, None, 20, 0.5, doubled, tl.float32, "centered", num_warps=2)
    negate[lambda meta: (triton.cdiv(80, meta["BLOCK"]),)](y, torch.empty_like(y), 80)
    padded, result = torch.randn(16, 24).cuda(), torch.empty(16, 16, device="cuda")
    add_one[(2,)](*(TensorDescriptor.from_tensor(each, [8, 16]) for each in (padded[:, :16], result)))
    print("they agree:", torch.equal(result.cpu(), padded.cpu()[:, :16] + 1))
