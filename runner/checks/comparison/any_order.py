"""Implements `order: any`, by matching each item of a result (along its first axis) to an expected one."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.outputs.chunked_arrays import ChunkedArray, HostArray, Indices
from specrun.dtypes import WIDE
from specrun.values import decode

# Comparing every item with every other is quadratic, so it is done only within these limits.
_MAX_PAIRINGS = 1 << 26
_MAX_ITEMS = 4096
FieldRows = list[NDArray[Any]]


def in_order_of(
    got: Sequence[ChunkedArray], expected: Sequence[ChunkedArray], rules: Sequence[ComparisonRule]
) -> tuple[list[ChunkedArray], list[ComparisonRule]]:
    """Reorder the expected arrays, and their rules, so that the most items match those of `got`."""
    if not got[0].shape or not got[0].size:
        return list(expected), list(rules)
    items = got[0].shape[0]
    got_items, expected_items = (
        [array.whole().reshape(items, -1) for array in side] for side in (got, expected)
    )
    partner = _partners(got_items, expected_items, rules)
    moved = zip(got, expected_items, strict=True)
    arrays: list[ChunkedArray] = [
        HostArray(each.scalar, rows[partner].reshape(each.shape)) for each, rows in moved
    ]
    orders = (_flat_indices(partner, rows) for rows in expected_items)
    return arrays, [rule.reordered(order) for rule, order in zip(rules, orders, strict=True)]


def _flat_indices(items: Indices, rows: NDArray[Any]) -> Indices:
    width = rows.shape[1]
    return np.asarray(items[:, None] * width + np.arange(width)).reshape(-1)


def _partners(got: FieldRows, expected: FieldRows, rules: Sequence[ComparisonRule]) -> Indices:
    """For each item of `got`, the index of the expected item that it is paired with."""
    items = len(got[0])
    ranks = _ranks([np.concatenate(pair) for pair in zip(got, expected, strict=True)], rules)
    got_ranks, expected_ranks = ranks[:items], ranks[items:]
    everything, partner = np.arange(items), np.empty(items, np.int64)

    def pair_in_order(got_items: Indices, expected_items: Indices) -> Indices:
        partner[got_items[np.argsort(got_ranks[got_items])]] = expected_items[
            np.argsort(expected_ranks[expected_items])
        ]
        return got_items[~_matches(got, got_items, expected, partner[got_items], rules)]

    in_order = pair_in_order(everything, everything)
    if not in_order.size:
        return partner
    # One wrong item shifts all that sort after it, so equal items are paired first.
    by_order = partner.copy()
    _, got_items, expected_items = np.intersect1d(
        _made_distinct(got_ranks), _made_distinct(expected_ranks), True, return_indices=True
    )
    partner[got_items] = expected_items
    unpaired = pair_in_order(np.setdiff1d(everything, got_items), np.setdiff1d(everything, expected_items))
    if in_order.size < unpaired.size:
        partner, unpaired = by_order, in_order
    width = sum(rows.shape[1] for rows in got)
    for chosen in (everything, unpaired):
        is_small = chosen.size <= _MAX_ITEMS and chosen.size**2 * width <= _MAX_PAIRINGS
        if unpaired.size and is_small and not all(rule.is_exact for rule in rules):
            _augment_matching(got, expected, rules, partner, chosen)
            break
    return partner


def _ranks(table: FieldRows, rules: Sequence[ComparisonRule]) -> Indices:
    """Each item's rank in sorted order, with exactly compared fields sorted first.

    Equal items share a rank.
    """
    keys: list[NDArray[Any]] = []
    for rows, rule in sorted(zip(table, rules, strict=True), key=lambda pair: not pair[1].is_exact):
        if rule.is_exact:
            keys.extend(rows.view("u8" if rows.dtype.itemsize == WIDE.itemsize else f"u{rows.itemsize}").T)
        elif not rule.scalar.is_float:
            keys.extend(decode(rule.scalar, rows).astype(np.float64).T)
        else:
            keys.extend(np.nan_to_num(decode(rule.scalar, rows).view(np.float64), nan=np.inf).T)
            keys.extend(np.isnan(decode(rule.scalar, rows)).T)
    order = np.lexsort(keys[::-1])
    is_new = np.zeros(order.size, np.bool_)
    for key in keys:
        is_new[1:] |= key[order[1:]] != key[order[:-1]]
    ranks = np.empty_like(order)
    ranks[order] = np.cumsum(is_new)
    return ranks


def _made_distinct(ranks: Indices) -> Indices:
    """Make equal ranks distinct, by numbering their repeats."""
    order = np.argsort(ranks, kind="stable")
    repeat = np.empty_like(ranks)
    repeat[order] = np.arange(ranks.size) - np.searchsorted(ranks[order], ranks[order])
    return ranks * ranks.size + repeat


def _matches(
    got: FieldRows,
    got_items: Indices,
    expected: FieldRows,
    expected_items: Indices,
    rules: Sequence[ComparisonRule],
) -> NDArray[np.bool_]:
    fits = np.ones(got_items.size, np.bool_)
    for left, right, rule in zip(got, expected, rules, strict=True):
        wrong = rule.wrong(
            left[got_items].reshape(-1),
            right[expected_items].reshape(-1),
            _flat_indices(expected_items, right),
        )
        fits &= ~wrong.reshape(got_items.size, left.shape[1]).any(axis=1)
    return fits


def _augment_matching(
    got: FieldRows, expected: FieldRows, rules: Sequence[ComparisonRule], partner: Indices, chosen: Indices
) -> None:
    """Improve `partner` to a maximum bipartite matching of the `chosen` items, by augmenting paths.

    Sorting alone is not enough: items that match within a tolerance may sort into different positions.
    """
    offered = partner[chosen]
    matched_by = np.where(_matches(got, chosen, expected, offered, rules), np.arange(chosen.size), -1)
    matched_to = matched_by.copy()
    edges: dict[int, Indices] = {}
    came_from = np.full(chosen.size, -1)
    for unmatched in np.flatnonzero(matched_to < 0).tolist():
        waiting, free = deque([unmatched]), -1
        while waiting and free < 0:
            item = waiting.popleft()
            if item not in edges:
                edges[item] = np.flatnonzero(
                    _matches(got, np.full_like(chosen, chosen[item]), expected, offered, rules)
                )
            new = edges[item][came_from[edges[item]] < 0]
            came_from[new] = item
            free = int(next(iter(new[matched_by[new] < 0]), -1))
            waiting.extend(matched_by[new].tolist())
        if free >= 0:
            while free >= 0:
                item = int(came_from[free])
                matched_by[free], matched_to[item], free = item, free, int(matched_to[item])
            # Items that a failed search visited can be skipped only until the matching changes.
            came_from[:] = -1
    matched_to[matched_to < 0] = np.flatnonzero(matched_by < 0)
    partner[chosen] = offered[matched_to]
