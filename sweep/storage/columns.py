"""A column is a curve's steps, values or counts, compressed without loss."""

import hashlib
import sys
import zlib
from array import array
from collections.abc import Sequence
from itertools import accumulate, chain
from operator import sub

_WHOLE, _FLOATS = "q", "d"  # as `array` names them
_WIDTH = 8
_LARGEST_WHOLE = 2**53  # up to here, whole floats and integers give the same arithmetic


def pack(numbers: Sequence[float], *, counting: bool = False) -> tuple[str, bytes]:
    """The column's name, which is a digest of its numbers, and its bytes.

    `counting` says that the numbers are steps or counts. If all are whole, we keep their differences, which are small.
    """
    packed: array[float] | array[int] = array(_FLOATS, numbers)
    if counting and all(map(float.is_integer, packed)) and max(map(abs, packed), default=0) < _LARGEST_WHOLE:
        whole = list(map(int, packed))
        packed = array(_WHOLE, map(sub, whole, chain([0], whole)))
    if sys.byteorder == "big":
        packed.byteswap()
    raw = packed.tobytes()
    # All the first bytes, then all the second ones, and so on: signs and exponents repeat, and so compress.
    content = b"".join([packed.typecode.encode(), *(raw[byte::_WIDTH] for byte in range(_WIDTH))])
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)  # on such bytes, as small as the default and twice as fast
    return hashlib.sha256(content).hexdigest()[:16], compressor.compress(content) + compressor.flush()


def unpack(column: bytes) -> tuple[float, ...]:
    """The numbers that `pack` was given. Raises `zlib.error` if the bytes are damaged."""
    content = zlib.decompress(column)
    kind, length = chr(content[0]), len(content) // _WIDTH
    raw = bytearray(length * _WIDTH)
    for byte in range(_WIDTH):
        raw[byte::_WIDTH] = content[1 + byte * length : 1 + (byte + 1) * length]
    numbers = array(kind, raw)
    if sys.byteorder == "big":
        numbers.byteswap()
    return tuple(accumulate(numbers) if kind == _WHOLE else numbers)


def checked(column: bytes) -> bytes:
    """The same bytes. Raises `zlib.error` if they are damaged."""
    zlib.decompress(column)
    return column
