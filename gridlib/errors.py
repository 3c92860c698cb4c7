"""The errors that bad input raises. Each message names the place, the cause and the remedy."""

import math
from numbers import Real


class InputError(ValueError):
    """Input that gridlib cannot use."""


class FileFormatError(InputError):
    """A file that cannot be read as what it should be."""


class PowerFlowError(InputError):
    """An operating point that has no power-flow solution."""


class TooLargeError(InputError):
    """A request past a stated limit."""


class OperatingLimitError(InputError):
    """An operating point that a governor's or an exciter's limits cannot hold."""


def check_positive(**values: float) -> None:
    """Refuse, by its name, any value that is not a finite number above zero."""
    for name, value in values.items():
        if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise InputError(f"{name} must be above zero and finite, not {value!r}.")
