"""Graph traversal, for the call graph and for following values from register to register."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable


def depth_first(starts: Iterable[str], successors: Callable[[str], Iterable[str]]) -> list[str]:
    """Return every node that can be reached from `starts`, in preorder."""
    found: dict[str, None] = {}
    stack = list(starts)[::-1]
    while stack:
        if (node := stack.pop()) not in found:
            found[node] = None
            stack += reversed(list(successors(node)))
    return list(found)


def reachable(starts: Iterable[str], edges: Iterable[tuple[str, str]]) -> set[str]:
    """Return every node that can be reached from `starts` along these directed edges."""
    successors = defaultdict(list)
    for source, target in edges:
        successors[source].append(target)
    return set(depth_first(starts, successors.__getitem__))
