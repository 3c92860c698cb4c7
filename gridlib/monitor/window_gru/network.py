"""The paper's network once it is trained: its weights, and what they make of some windows."""

import numpy as np
from scipy.special import softmax

from gridlib.monitor import gru
from gridlib.monitor.labels import STATES

UNITS = 128
BATCH = 64  # windows; few enough to stay in the processor's cache


def shapes(features: int) -> gru.Shapes:
    """The name and shape of each weight, in the order of the Keras model."""
    memory = [(UNITS, 3 * UNITS), (2, 3 * UNITS)]
    first, second = [(features, 3 * UNITS), *memory], [(UNITS, 3 * UNITS), *memory]
    every = [*first, *second, (UNITS, len(STATES)), (len(STATES),)]
    return {f"weights_{i}": shape for i, shape in enumerate(every)}


def classify(weights: list[np.ndarray], windows: np.ndarray) -> np.ndarray:
    """(scenario, window, time, feature), perhaps a view, to (scenario, window, state)."""
    kernel1, recurrent1, bias1, kernel2, recurrent2, bias2, kernel, bias = weights
    scenario, end = np.indices(windows.shape[:2]).reshape(2, -1)
    logits = np.empty((len(end), len(STATES)), np.float32)
    for start in range(0, len(end), BATCH):
        batch = slice(start, start + BATCH)
        first = second = None
        for frame in windows[scenario[batch], end[batch]].swapaxes(0, 1):
            first = gru.step(frame @ kernel1, first, recurrent1, bias1)
            second = gru.step(first @ kernel2, second, recurrent2, bias2)
        logits[batch] = second @ kernel + bias
    return softmax(logits, axis=1).reshape(*windows.shape[:2], len(STATES))
