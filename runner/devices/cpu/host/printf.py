"""Device `printf`, as the driver formats it."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable

from specrun.dtypes import round_up

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\*|\d{1,6})?(?:\.(?P<precision>\*|\d{0,6}))?"
    r"(?P<length>hh|h|ll|l|L|z|j|t)?(?P<kind>[diouxXcspfFeEgGaA%])"
)
_INTEGER_BITS = {"hh": 8, "h": 16, None: 32}
_WIDEST = 1 << 16


class PrintfFormatter:
    """Formats one call of `printf`, whose packed arguments start at the device address `arguments`.

    `read` returns the bytes at a device address, and `read_text` the C string there.
    """

    def __init__(
        self, read: Callable[[int, int], bytes], read_text: Callable[[int], str], arguments: int
    ) -> None:
        self._read, self._read_text, self._next = read, read_text, arguments
        self.count = 0

    def format(self, pattern: str) -> str:
        return _CONVERSION.sub(self._convert, pattern)

    def _take(self, size: int) -> bytes:
        self._next = round_up(self._next, size) + size
        self.count += 1
        return self._read(self._next - size, size)

    def _number(self, written: str | None) -> int | None:
        if written == "*":
            return max(-_WIDEST, min(int.from_bytes(self._take(4), "little", signed=True), _WIDEST))
        return None if written is None else int(written or 0)

    def _convert(self, found: re.Match[str]) -> str:
        flags, kind = found["flags"], found["kind"]
        if kind == "%":
            return "%"
        width, precision = self._number(found["width"]) or 0, self._number(found["precision"])
        precision = None if precision is None or precision < 0 else precision
        prefix, digits, may_fill = self._parts(kind, flags, precision, found["length"])
        if "-" in flags or width < 0:
            return (prefix + digits).ljust(abs(width))
        if may_fill and "0" in flags:
            digits = digits.rjust(width - len(prefix), "0")
        return (prefix + digits).rjust(width)

    def _parts(
        self, kind: str, flags: str, precision: int | None, length: str | None
    ) -> tuple[str, str, bool]:
        """Format one argument.

        Return its sign or base prefix, its digits, and whether zero padding applies.
        """
        if kind == "c":
            return "", self._take(4)[:1].decode("latin-1"), False
        if kind in "sp":
            address = int.from_bytes(self._take(8), "little")
            if kind == "p":
                return "", hex(address) if address else "(nil)", False
            return "", (self._read_text(address) if address else "(null)")[:precision], False
        if kind in "diouxX":
            bits = _INTEGER_BITS.get(length, 64)
            number = int.from_bytes(self._take(max(bits // 8, 4))[: bits // 8], "little", signed=kind in "di")
            return *_integer(number, kind, flags, precision), precision is None
        (value,) = struct.unpack("<d", self._take(8))
        text = (
            _hexadecimal(abs(value), precision)
            if kind in "aA"
            else _decimal(abs(value), kind, flags, precision)
        )
        text = _sign(math.copysign(1, value) < 0, flags) + (text.upper() if kind.isupper() else text)
        split = len(text) - len(text.lstrip("+- "))
        return text[:split], text[split:], math.isfinite(value)


def _sign(is_negative: bool, flags: str) -> str:
    return "-" if is_negative else "+" if "+" in flags else " " if " " in flags else ""


def _integer(number: int, kind: str, flags: str, precision: int | None) -> tuple[str, str]:
    digits = format(abs(number), kind if kind in "oxX" else "d") if number or precision != 0 else ""
    digits = digits.rjust(precision or 0, "0")
    if kind in "di":
        return _sign(number < 0, flags), digits
    if "#" in flags and kind == "o":
        return "", digits if digits.startswith("0") else f"0{digits}"
    return f"0{kind}" if "#" in flags and kind in "xX" and number else "", digits


def _decimal(value: float, kind: str, flags: str, precision: int | None) -> str:
    return format(value, f"{'#' if '#' in flags else ''}.{6 if precision is None else precision}{kind}")


def _hexadecimal(value: float, precision: int | None) -> str:
    if not math.isfinite(value):
        return str(value)
    mantissa, exponent = value.hex()[2:].split("p")
    whole, fraction = mantissa.split(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    elif precision < len(fraction):
        dropped = 16 ** (len(fraction) - precision)
        kept, rest = divmod(int(whole + fraction, 16), dropped)
        kept += 2 * rest > dropped or (2 * rest == dropped and kept % 2)
        digits = format(kept, f"0{precision + 1}x")
        whole, fraction = digits[0], digits[1:]
    fraction = fraction.ljust(precision or 0, "0")
    return f"0x{whole}{'.' if fraction else ''}{fraction}p{exponent}"
