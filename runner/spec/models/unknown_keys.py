"""Suggests a fix for an unknown key: a similar key, specrun's word for it, or the section it belongs in."""

from collections.abc import Collection
from itertools import takewhile

from specrun.results import Problem, mistake, suggest
from specrun.spec.document.nodes import InvalidNode, MapNode
from specrun.spec.models.forms import listed

# Words from other tools, which a spelling comparison would not match.
_OTHER_WORDS = {
    "type": "dtype datatype ctype",
    "format": "type dtype",
    "shape": "size length len count dims n elements",
    "values": "data init contents equals",
    "fill": "value constant zeros",
    "formula": "expr expression",
    "file": "path csv",
    "source": "code cuda",
    "kernel": "function name entry",
    "args": "arguments params parameters",
    "grid": "blocks griddim grid_dim grid_size",
    "block": "blockdim threads_per_block",
    "shared": "smem shared_memory",
    "atol": "tolerance tol eps epsilon abs",
    "rtol": "rel relative",
    "params": "parameters variables vars constants",
    "buffers": "inputs outputs input output data",
    "modules": "kernels",
    "launches": "run steps",
    "expect": "check checks results",
    "cases": "tests",
    "min": "low",
    "max": "high",
    "std": "sigma",
}

_HOMES = {
    "a buffer, under `buffers`": "type shape values fill random like",
    "a launch, under `launches`": "kernel threads grid block args shared timeout repeat",
    "a module, under `modules`": "file source template defines",
    "one expectation, under `expect`": "rtol atol ulp decimals exact",
    "the spec itself, at the left edge": "params matrix cases modules buffers arrays launches expect assert",
}


def unknown_key(node: MapNode, key: str, known: Collection[str], noun: str) -> Problem:
    return mistake(
        f"`{key}` is not a key of {noun}",
        node.where_key(key),
        _misplaced(node, key, known) or _suggestion(key, known),
    )


def _misplaced(node: MapNode, key: str, known: Collection[str]) -> str:
    if key.startswith("-") and key[1:] in known:
        return f"Put a space after the dash: `- {key[1:]}`."
    earlier = takewhile(lambda other: other != key, node)
    heading = next((other for other in reversed(list(earlier)) if other in known), None)
    if heading and isinstance(node[heading], InvalidNode):
        return f"If it belongs under `{heading}`, indent it further than `{heading}`."
    return ""


def _suggestion(key: str, known: Collection[str]) -> str:
    for word, others in _OTHER_WORDS.items():
        if word in known and key.lower() in others.split():
            return f"Did you mean `{word}`?"
    for home, keys in _HOMES.items():
        if key in keys.split():
            return f"`{key}` belongs to {home}. Move it there, or check how far the line is indented."
    nearest = suggest(key, known, "keys")
    return nearest if nearest.startswith("Did") else f"The keys here are {listed(known, 'and')}."
