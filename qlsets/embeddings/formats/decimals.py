"""Vectorized parsing of plain decimal numbers.

It is faster than `np.loadtxt` and pyarrow's CSV reader, and releases the GIL. Unlike a numba kernel, it has
nothing to import or compile before the first file.
"""

import numpy as np

from qlsets.core.arrays import Bools, Floats, Ints

FIELD_WIDTH = 16
_CELL_DTYPE = f"V{FIELD_WIDTH}"
_ZERO_CELL = b"0." + b"0" * (FIELD_WIDTH - 2)
# After an XOR with `_ZERO_CELL`, adding this sets the top bit of each byte that was not a digit or the point.
_BIAS_CELL = b"\x76\x7f" + b"\x76" * (FIELD_WIDTH - 2)
_MASKS = np.array([b"\xff" * size for size in range(FIELD_WIDTH + 1)], f"S{FIELD_WIDTH}").view(_CELL_DTYPE)
_BATCH_SIZE = 1 << 15
_ZEROS, _BIASES = (np.frombuffer(cell * _BATCH_SIZE, "<u8") for cell in (_ZERO_CELL, _BIAS_CELL))


def parse_decimals(text: Ints, starts: Ints, ends: Ints) -> tuple[Floats, Bools]:
    """Return the values of the fields `text[start:end]`, and a mask of those not of the form `-1.2345`.

    Each unmasked value equals `float32(float(field))`. `text` needs `FIELD_WIDTH + 1` bytes of end padding.
    """
    values, is_unparsed = np.empty(len(starts), np.float32), np.empty(len(starts), np.bool_)
    cells = np.ndarray(len(text) - FIELD_WIDTH + 1, _CELL_DTYPE, text, strides=(1,))
    for start in range(0, len(starts), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        is_negative = text.take(starts[batch]) == ord("-")
        offsets = starts[batch] + is_negative
        lengths = ends[batch] - offsets
        digits = cells[offsets].view("<u8")
        digits ^= _ZEROS[: len(digits)]
        digits &= _MASKS.take(lengths, mode="clip").view("<u8")

        flags = digits + _BIASES[: len(digits)]
        flags |= digits
        flags &= 0x8080808080808080
        is_unparsed[batch] = ((flags != 0).view(np.uint16) != 0) | (lengths > FIELD_WIDTH) | (lengths == 0)

        # Shift the units digit over the point. Then merge adjacent lanes into 2, 4 and 8 digits.
        digits.view("<u2")[:: FIELD_WIDTH // 2] <<= 8
        for dtype, bits, factor in (("<u2", 8, 10), ("<u4", 16, 100), ("<u8", 32, 10_000)):
            lanes = digits.view(dtype)
            lanes *= factor << bits | 1
            lanes >>= bits
        halves = digits.view("<i8")
        significands = halves[::2] * 10**8
        significands += halves[1::2]
        # Both operands are exact in float64, so the quotient is correctly rounded.
        np.divide(significands, 1e14, out=values[batch])
        values[batch].view(np.uint32)[:] |= is_negative.astype(np.uint32) << 31
    return values, is_unparsed
