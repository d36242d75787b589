"""Name the kernels of a CUDA graph. A graph runs them without a call for each, so none can be copied."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from specrun.record.capture.injection import StoppedThread

# CUgraphNodeType.
_KERNEL, _CHILD_GRAPH = 0, 4
# The function and the kernel of a CUDA_KERNEL_NODE_PARAMS_v2, of which one may be null.
_KERNEL_NODE = struct.Struct("<Q48xQ8x")


def kernel_handles(thread: StoppedThread, graph: int) -> Iterator[int]:
    count = bytearray(8)
    thread.driver("cuGraphGetNodes", graph, 0, count)
    nodes = bytearray(8 * int.from_bytes(count, "little"))
    if nodes:
        thread.driver("cuGraphGetNodes", graph, nodes, bytes(count))
    for (node,) in struct.iter_unpack("<Q", nodes):
        kind, found = bytearray(4), bytearray(_KERNEL_NODE.size)
        thread.driver("cuGraphNodeGetType", node, kind)
        if kind[0] == _KERNEL and not thread.status_of("cuGraphKernelNodeGetParams_v2", node, found):
            function, kernel = _KERNEL_NODE.unpack(found)
            yield function or kernel
        elif kind[0] == _CHILD_GRAPH and not thread.status_of("cuGraphChildGraphNodeGetGraph", node, found):
            yield from kernel_handles(thread, int.from_bytes(found[:8], "little"))
