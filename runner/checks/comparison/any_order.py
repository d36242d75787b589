"""`order: any`: pair each item of a result with an expected item."""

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

# Comparing every item with every other is kept to this many values.
_MOST_PAIRINGS = 1 << 26
_MOST_ITEMS = 4096
Table = list[NDArray[Any]]


def in_order_of(
    got: Sequence[ChunkedArray], want: Sequence[ChunkedArray], rules: Sequence[ComparisonRule]
) -> list[ChunkedArray]:
    """The expected columns with their items moved so that as many as possible meet one that they match."""
    if not got[0].shape or not got[0].size:
        return list(want)
    items = got[0].shape[0]
    ours, theirs = ([column.whole().reshape(items, -1) for column in side] for side in (got, want))
    partner = _partners(ours, theirs, rules)
    moved = zip(got, theirs, strict=True)
    return [HostArray(column.scalar, rows[partner].reshape(column.shape)) for column, rows in moved]


def _partners(got: Table, want: Table, rules: Sequence[ComparisonRule]) -> Indices:
    items = len(got[0])
    ranks = _ranks([np.concatenate(pair) for pair in zip(got, want, strict=True)], rules)
    got_ranks, want_ranks = ranks[:items], ranks[items:]
    everything, partner = np.arange(items), np.empty(items, np.int64)

    def pair_in_order(ours: Indices, theirs: Indices) -> Indices:
        partner[ours[np.argsort(got_ranks[ours])]] = theirs[np.argsort(want_ranks[theirs])]
        return ours[~_fit(got, ours, want, partner[ours], rules)]

    in_order = pair_in_order(everything, everything)
    if not in_order.size:
        return partner
    # One wrong item shifts all that sort after it, so equal items are paired first.
    by_order = partner.copy()
    _, ours, theirs = np.intersect1d(_numbered(got_ranks), _numbered(want_ranks), True, return_indices=True)
    partner[ours] = theirs
    unpaired = pair_in_order(np.setdiff1d(everything, ours), np.setdiff1d(everything, theirs))
    if in_order.size < unpaired.size:
        partner, unpaired = by_order, in_order
    width = sum(rows.shape[1] for rows in got)
    for chosen in (everything, unpaired):
        is_small = chosen.size <= _MOST_ITEMS and chosen.size**2 * width <= _MOST_PAIRINGS
        if unpaired.size and is_small and not all(rule.is_exact for rule in rules):
            _improve(got, want, rules, partner, chosen)
            break
    return partner


def _ranks(table: Table, rules: Sequence[ComparisonRule]) -> Indices:
    """A number for each item that sorts as its values do, exact fields first. Equal items get the same."""
    keys: list[NDArray[Any]] = []
    for rows, rule in sorted(zip(table, rules, strict=True), key=lambda pair: not pair[1].is_exact):
        if rule.is_exact:
            keys.extend(rows.view("u8" if rows.dtype.itemsize == WIDE.itemsize else f"u{rows.itemsize}").T)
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


def _numbered(ranks: Indices) -> Indices:
    """Makes equal ranks distinct, in the same way on both sides."""
    order = np.argsort(ranks, kind="stable")
    repeat = np.empty_like(ranks)
    repeat[order] = np.arange(ranks.size) - np.searchsorted(ranks[order], ranks[order])
    return ranks * ranks.size + repeat


def _fit(
    got: Table, ours: Indices, want: Table, theirs: Indices, rules: Sequence[ComparisonRule]
) -> NDArray[np.bool_]:
    fits = np.ones(ours.size, np.bool_)
    for left, right, rule in zip(got, want, rules, strict=True):
        wrong = rule.wrong(left[ours].reshape(-1), right[theirs].reshape(-1))
        fits &= ~wrong.reshape(ours.size, left.shape[1]).any(axis=1)
    return fits


def _improve(
    got: Table, want: Table, rules: Sequence[ComparisonRule], partner: Indices, chosen: Indices
) -> None:
    """Within a tolerance, sorting can part items that match. Augmenting paths find the best pairing."""
    offered = partner[chosen]
    holder = np.where(_fit(got, chosen, want, offered, rules), np.arange(chosen.size), -1)
    held = holder.copy()
    edges: dict[int, Indices] = {}
    came_from = np.full(chosen.size, -1)
    for lonely in np.flatnonzero(held < 0).tolist():
        waiting, free = deque([lonely]), -1
        while waiting and free < 0:
            item = waiting.popleft()
            if item not in edges:
                edges[item] = np.flatnonzero(
                    _fit(got, np.full_like(chosen, chosen[item]), want, offered, rules)
                )
            new = edges[item][came_from[edges[item]] < 0]
            came_from[new] = item
            free = int(next(iter(new[holder[new] < 0]), -1))
            waiting.extend(holder[new].tolist())
        if free >= 0:
            while free >= 0:
                item = int(came_from[free])
                holder[free], held[item], free = item, free, int(held[item])
            # What a failed search reached is a dead end only until the pairing changes.
            came_from[:] = -1
    held[held < 0] = np.flatnonzero(holder < 0)
    partner[chosen] = offered[held]
