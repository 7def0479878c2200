"""Scans of text as arrays, which are quick and leave the interpreter's lock free."""

import numpy as np
from numpy.typing import NDArray

_CACHED_BYTES = 1 << 19

Bits = NDArray[np.uint64]


def _bits(text: bytes, character: str) -> Bits:
    """A bit for each byte, set where it is `character`."""
    data = np.frombuffer(text, np.uint8)
    bits = np.zeros(len(data) // 64 * 8 + 8, np.uint8)
    for at in range(0, len(data), _CACHED_BYTES):
        packed = np.packbits(data[at : at + _CACHED_BYTES] == ord(character), bitorder="little")
        bits[at // 8 : at // 8 + len(packed)] = packed
    return bits.view("<u8")


def count_byte(text: bytes, character: str) -> int:
    return int(np.bitwise_count(_bits(text, character)).sum())


def _before(bits: Bits) -> Bits:
    """Set for each byte that comes just before a set one."""
    return np.asarray(bits >> 1 | np.append(bits[1:] << 63, np.uint64(0)))


def with_plain_line_ends(text: bytes) -> bytes:
    if b"\r" not in text:
        return text
    if (_bits(text, "\r") & ~_before(_bits(text, "\n"))).any():
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text.replace(b"\r", b"")  # several times as fast


def with_single_spaces(text: bytes) -> bytes:
    """One space for each run of blanks, and none at either end of a line."""
    data = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    blank, line_end = data == ord(" "), data == ord("\n")
    data = data.compress(~(blank & np.append(True, (blank | line_end)[:-1])))
    trailing = (data == ord(" ")) & np.append(data[1:] == ord("\n"), True)
    return (data.compress(~trailing) if trailing.any() else data).tobytes()


def _inside(quotes: Bits) -> Bits:
    """Set from each opening quote up to its closing one: the running parity."""
    inside = quotes.copy()
    for step in (1, 2, 4, 8, 16, 32):
        inside ^= inside << step
    inside[1:] ^= -np.bitwise_xor.accumulate(inside >> 63)[:-1]
    return inside


def is_regular(text: bytes, separator: str, width: int) -> bool:
    """Whether each record has `width` cells, and each quote opens or closes a cell."""
    marks, line_ends = _bits(text, separator), _bits(text, "\n")
    if b'"' in text:
        quotes = _bits(text, '"')
        inside, edges = _inside(quotes), marks | line_ends | quotes
        after_edge = edges << 1 | np.append(np.uint64(1), edges[:-1] >> 63)
        if inside[-1] >> 63 or (quotes & (inside & ~after_edge | ~inside & ~_before(edges))).any():
            return False
        marks, line_ends = marks & ~inside, line_ends & ~inside
    words = np.flatnonzero(line_ends)
    ends, own = line_ends[words], marks[words]
    marks_before = np.cumsum(np.bitwise_count(marks), dtype=np.int64)[words] - np.bitwise_count(own)
    counts = np.bitwise_count(ends)
    records = np.cumsum(counts, dtype=np.int64) - counts
    for turn in range(int(counts.max(initial=0))):  # each word's first line end, then its second
        below = (ends & -ends) - np.uint64(1)
        due = (records + turn + 1) * (width - 1)
        if ((marks_before + np.bitwise_count(own & below) != due) & (ends != 0)).any():
            return False
        ends &= ends - np.uint64(1)
    return True
