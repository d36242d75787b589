"""Converts between a column's letters and its index."""

from functools import reduce


def column_letters(index: int) -> str:
    """`A` for 0, `AA` for 26."""
    before, last = divmod(index, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def column_index(letters: str) -> int:
    """0 for `A`, 26 for `AA`."""
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0) - 1
