"""Launches one of PyTorch's kernels many times, and prints the microseconds for each launch."""

import time

import torch

LAUNCHES = 50_000
x = torch.ones(32).cuda()
for _ in range(4):
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        x.add_(x, alpha=0.5)
    torch.cuda.synchronize()
    print((time.perf_counter() - start) / LAUNCHES * 1e6)
