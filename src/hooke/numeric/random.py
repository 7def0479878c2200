"""Counter-based random draws: each depends only on the seed, a stream's name and a position.

So a row gets the same draw whichever block, thread or worker it falls to. The generator is
SplitMix64 (Steele, Lea and Flood, 2014), whose state at any position is one multiplication away.
"""

from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hooke.errors import check_count
from hooke.numeric.arrays import Array, Indices

Bits = NDArray[np.uint64]
Key = np.uint64 | Bits

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ / φ: the step from one state to the next


def check_seed(seed: object) -> int:
    return check_count("seed", seed, least=0, most=2**64 - 1)


def scramble(state: Any) -> Any:
    """SplitMix64's output function, for arrays here and for scalars in compiled loops."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def bits(key: Key, positions: ArrayLike) -> Bits:
    """64 random bits at each position of a stream. They also serve as the keys of substreams.

    Keys and positions broadcast against each other, here and in the other draws.
    """
    with np.errstate(over="ignore"):
        steps = np.asarray(positions).astype(np.uint64) + np.uint64(1)
        return np.asarray(scramble(key + steps * GOLDEN))


def stream(seed: int, *path: str | int) -> np.uint64:
    """The key of a stream, as in stream(seed, "folds", repeat). Other paths are independent."""
    key = bits(np.uint64(check_seed(seed)), 0)
    for part in path:
        key = bits(key, crc32(part.encode()) + 2**62 if isinstance(part, str) else part)
    return np.uint64(key[()])


def uniform(key: Key, positions: ArrayLike) -> Array:
    """Draws strictly between 0 and 1."""
    return ((bits(key, positions) >> np.uint64(12)) + 0.5) * 2.0**-52


def normal(key: Key, positions: ArrayLike) -> Array:
    from scipy.special import ndtri

    return np.asarray(ndtri(uniform(key, positions)))


def integers(key: Key, positions: ArrayLike, below: ArrayLike) -> Indices:
    """Draws from 0 to below − 1."""
    return np.asarray(uniform(key, positions) * np.asarray(below)).astype(np.int64)


def unpacked(words: Bits, n: int) -> Indices:
    """The first n bits along the last axis, as bytes that are 0 or 1."""
    packed = np.ascontiguousarray(words, dtype="<u8").view(np.uint8)
    return np.unpackbits(packed, axis=-1, count=n, bitorder="little")


def coins(keys: Bits, n: int) -> Indices:
    """(keys, n): tosses of a fair coin."""
    return unpacked(bits(keys[:, None], np.arange(-(-n // 64))), n)


def permutation(key: np.uint64, n: int) -> Indices:
    return np.argsort(bits(key, np.arange(n)))  # one stream never repeats a value


def generator(key: np.uint64) -> np.random.Generator:
    """NumPy's generator on this key, for draws that need not be tied to row numbers."""
    return np.random.default_rng(int(key))
