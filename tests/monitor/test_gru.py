import numpy as np
from scipy.special import expit

from gridlib.monitor import gru


def test_a_step_follows_the_equations_from_tiny_to_huge_inputs():
    rng, units = np.random.default_rng(0), 19
    drive = rng.normal(size=(60, 3 * units)) * np.geomspace(1e-4, 1e4, 60)[:, None]
    shapes = (60, units), (units, 3 * units), (2, 3 * units)
    state, recurrent, bias = (rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes)
    drive = drive.astype(np.float32)
    for given, before in ((state, state), (None, 0 * state)):
        new, old = (np.split(x, 3, 1) for x in (drive + bias[0], before @ recurrent + bias[1]))
        keep, reset = expit(new[0] + old[0]), expit(new[1] + old[1])
        expected = keep * before + (1 - keep) * np.tanh(new[2] + reset * old[2])
        np.testing.assert_allclose(gru.step(drive, given, recurrent, bias), expected, atol=3e-6)
