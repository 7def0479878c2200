"""A text file as chunks of whole records, in UTF-8 with plain line ends."""

import codecs
import gzip
import math
import unicodedata
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase

from hooke.data.bytescan import count_byte, with_plain_line_ends
from hooke.data.options import say
from hooke.errors import DataError

CHUNK_BYTES = 8 << 20
_LONGEST_RECORD = 1 << 20
# In order of preference. A table has too few words for the detector's own ranking, which takes
# 'µg' in cp1252 for Chinese, and Greek letters in UTF-8 for cp1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp1250"]


@dataclass(frozen=True)
class Chunk:
    text: bytes
    line: int | None  # the number of its first line, where that is known
    first: bool
    last: bool
    encoding: str | None


def chunks(
    stream: BufferedIOBase, label: str, encoding: str | None, stop: int | None = None
) -> Iterator[Chunk]:
    """From the stream's position to its end, or to the first line end after byte `stop`."""
    at_start = stream.tell() == 0
    line = 1 if at_start else None
    ready, rest = b"", b""
    for text, encoding in _decoded(_blocks(stream, label, stop), label, encoding):  # noqa: B020
        if ready and len(text) >= CHUNK_BYTES // 2:  # a short end stays with the chunk before it
            cut = _record_end(ready)
            ready, rest = ready[:cut], ready[cut:]
            if ready:
                yield Chunk(ready, line, at_start, False, encoding)
                at_start, line = False, line and line + count_byte(ready, "\n")
            ready = rest
        ready += text
    yield Chunk(ready, line, at_start, stop is None, encoding)


def is_gzip(stream: BufferedIOBase) -> bool:
    start = stream.tell()
    found = stream.read(2) == b"\x1f\x8b"
    stream.seek(start)
    return found


def _blocks(stream: BufferedIOBase, label: str, stop: int | None) -> Iterator[bytes]:
    if stream.tell() == 0 and is_gzip(stream):
        stream = gzip.GzipFile(fileobj=stream)
    try:
        while stop is None or stream.tell() <= stop:
            size = CHUNK_BYTES if stop is None else min(CHUNK_BYTES, stop - stream.tell())
            if isinstance(stream, gzip.GzipFile):
                block = stream.read(size) + stream.readline(_LONGEST_RECORD)
            else:  # looking ahead spares a copy
                start = stream.tell()
                stream.seek(start + size)
                size += len(stream.readline(_LONGEST_RECORD if stop is None else -1))
                stream.seek(start)
                block = stream.read(size)
            if not block:
                return
            yield block
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{label} is damaged or cut short: {error}. Get a fresh copy.") from None


def _decoded(
    blocks: Iterator[bytes], label: str, encoding: str | None
) -> Iterator[tuple[bytes, str | None]]:
    decoder = None
    for block in blocks:
        if encoding is None and not block.isascii():
            encoding = _detect(block, label)
        if encoding is not None:
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            try:
                text = decoder.decode(block)
            except UnicodeError:
                raise _undecodable(label, f"is not all in the encoding {encoding}") from None
            block = unicodedata.normalize("NFC", text.replace("\ufeff", "")).encode()
        block = with_plain_line_ends(block)
        yield block.replace(b"\0", b"") if b"\0" in block else block, encoding


def _detect(block: bytes, label: str) -> str:
    from charset_normalizer import from_bytes

    telling = b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    wide = b"\0" in block[:256]  # a line of UTF-16 cannot be taken out alone
    sample = block[: min(len(block), 4096) // 4 * 4] if wide else telling
    ranked = [
        (match.chaos > 1 and not name.startswith("utf"), _ENCODINGS.index(name), name)
        for match in from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
        for name in match.could_be_from_charset
        if name in _ENCODINGS
    ]
    if not ranked:
        raise _undecodable(label, "is not text in a common encoding, nor Parquet or Excel")
    return min(ranked)[-1]


def _undecodable(label: str, cause: str) -> DataError:
    return DataError(f"{label} {cause}. Name its encoding, such as {say('encoding', 'cp1252')}.")


def _record_end(text: bytes) -> int:
    """The place after the last line end that is outside quotes."""
    last = cut = text.rfind(b"\n") + 1
    quotes = count_byte(text, '"') - text.count(b'"', cut) if b'"' in text else 0
    while quotes % 2:
        before = text.rfind(b"\n", 0, text.rfind(b'"', 0, cut)) + 1
        if last - before > _LONGEST_RECORD:
            return last  # a stray quote, such as an inch mark
        quotes -= text.count(b'"', before, cut)
        cut = before
    return cut
