"""A plot axis, with limits and ticks at round numbers."""

import math
from typing import NamedTuple

import numpy as np

from qlsets.core.arrays import Floats
from qlsets.core.errors import QlsError

# Larger values could overflow in the coordinate arithmetic.
MAX_MAGNITUDE = 1e150


def _round_step(min_step: float) -> float:
    """Return the smallest step of at least `min_step` that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step * (1 - 1e-9))


class Axis(NamedTuple):
    label: str
    values: Floats
    low: float
    high: float
    measure: str = "membership in"

    @staticmethod
    def from_values(label: str, measure: str, values: Floats, *extra_values: Floats) -> Axis:
        """Build the narrowest axis that contains `values` and `extra_values`."""
        all_values = [values, *extra_values]
        minimum, maximum = float(np.nanmin(all_values)), float(np.nanmax(all_values))
        if (magnitude := max(abs(minimum), abs(maximum))) > MAX_MAGNITUDE:
            raise QlsError(f"a plot cannot show numbers as large as {magnitude:.3g}")
        # A range that is little more than rounding error is drawn as a single value.
        magnitude = magnitude if magnitude > 1 / MAX_MAGNITUDE else 1
        step = _round_step((maximum - minimum if maximum - minimum > 1e-6 * magnitude else magnitude) / 10)
        low, high = math.floor(minimum / step) * step, math.ceil(maximum / step) * step
        padding = step * (low == high)
        return Axis(" ".join(label.split()), values, low - padding, high + padding, measure)

    @property
    def title(self) -> str:
        return f"{self.measure} {self.label}".strip()

    def compute_ticks(self, max_steps: int) -> dict[float, str]:
        """Return round tick values with their labels, dividing the axis into about `max_steps` at most."""
        step = _round_step((self.high - self.low) / min(10, max(1, max_steps)))
        digits = max(0, -math.floor(math.log10(step)))
        multiples = range(math.ceil(self.low / step - 1e-6), math.floor(self.high / step + 1e-6) + 1)
        return {
            n * step: f"{n * step:.{digits}f}" if 1e-7 < step < 1e7 else f"{n * step:.7g}" for n in multiples
        }
