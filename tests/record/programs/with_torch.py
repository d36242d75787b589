"""Launches PyTorch's own kernels, and one of the extension whose library is the argument."""

import ctypes
import sys

import torch

torch.manual_seed(0)
x = torch.randn(5, 24, dtype=torch.float16).cuda()
biases = torch.randn(3, 24).cuda()
y = torch.empty_like(x)
pointers = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, biases[1], y))
stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
ctypes.CDLL(sys.argv[1]).launch_add_bias(*pointers, *x.shape, stream)
z = torch.softmax(y + biases[0], dim=1)
print(f"the rows add up to {z.sum().item():.1f}")
