"""The compiled loop that dominates repeated queries on a large collection."""

import numpy as np

from qlsets.core.arrays import Floats, Ints
from qlsets.core.jit import kernel


@kernel
def sum_token_values(values: Floats, ids: Ints, starts: Ints, sums: Floats) -> None:
    for document in range(len(sums)):
        total = 0.0
        for offset in range(np.uint64(starts[document]), np.uint64(starts[document + 1])):
            total += values[np.uint32(ids[offset])]
        sums[document] = total
