"""Keras's GRU, in NumPy and numba. With this twin a trained monitor runs where TensorFlow cannot be
installed, and takes a live frame in less time than TensorFlow needs to begin a call."""

from collections.abc import Mapping

import numpy as np
from numba import njit

from gridlib.compilation import kernel

type Weights = dict[str, np.ndarray]
type Shapes = dict[str, tuple[int, ...]]


def step(
    drive: np.ndarray, state: np.ndarray | None, recurrent: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """The next state. `drive` is the input times the layer's kernel. None is a state of zeros."""
    if state is None:
        state = np.zeros((len(drive), len(recurrent)), np.float32)
        return _gated(drive, np.zeros_like(drive), state, bias)
    return _gated(drive, state @ recurrent, state, bias)


@kernel(fastmath={"contract"})
def _gated(drive: np.ndarray, old: np.ndarray, state: np.ndarray, bias: np.ndarray) -> np.ndarray:
    units, half = state.shape[1], np.float32(0.5)
    new, gates = np.empty_like(state), np.empty(2 * units, np.float32)
    for row in range(len(state)):
        given, kept = drive[row], old[row]
        for j in range(2 * units):
            gates[j] = half + half * _tanh(half * (given[j] + bias[0, j] + kept[j] + bias[1, j]))
        given, kept, reset = given[2 * units :], kept[2 * units :], gates[units:]
        own, other = bias[0, 2 * units :], bias[1, 2 * units :]
        for j in range(units):
            candidate = _tanh(given[j] + own[j] + reset[j] * (kept[j] + other[j]))
            new[row, j] = candidate + gates[j] * (state[row, j] - candidate)
    return new


@njit(inline="always")
def _tanh(x: np.float32) -> np.float32:
    """Within rounding of `np.tanh`, in arithmetic that the compiler can vectorise: Lambert's
    continued fraction at a quarter of x, and twice the formula for a double argument."""
    f = np.float32
    x = min(max(x * f(0.25), f(-2.5)), f(2.5))
    s = x * x
    top = x * (f(1) + s * (f(17325 / 135135) + s * (f(378 / 135135) + s * f(1 / 135135))))
    bottom = f(1) + s * (f(62370 / 135135) + s * (f(3150 / 135135) + s * f(28 / 135135)))
    top, bottom = f(2) * top * bottom, top * top + bottom * bottom
    return f(2) * top * bottom / (top * top + bottom * bottom)


def restored(arrays: Mapping[str, np.ndarray], shapes: Shapes) -> Weights:
    """The weights among these saved arrays, if each has its shape."""
    for name, shape in shapes.items():
        if arrays[name].shape != shape:
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {shape}")
    return {name: arrays[name].astype(np.float32) for name in shapes}
