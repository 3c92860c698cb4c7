"""One campaign, seen by PMUs at the machines and by PMUs at their substations."""

import xarray as xr

from gridlib.grid import Grid
from gridlib.report.cache import cached
from gridlib.transient import mixing
from gridlib.transient.campaigns import carry_out
from gridlib.transient.engine.clock import Clock
from gridlib.transient.engine.operating_point import OperatingPoint
from gridlib.transient.instruments import Instruments
from gridlib.transient.recipes import Wide


@cached
def wide_at_both_places(
    grid: Grid, n: int, seed: int, unstable_share: float, duration: float
) -> dict[str, xr.Dataset]:
    """One "wide" campaign as terminal and as substation PMUs see it. The draws, which are most of
    the work on a sturdy grid, are made once."""
    clock = Clock.of(duration, grid.frequency, OperatingPoint(grid).stable_step())
    plan = mixing.plan(Wide(grid, seed, clock, None), n, unstable_share, None, None)
    return {
        pmus: carry_out(plan, "wide", Instruments(grid, pmus=pmus))
        for pmus in ("terminal", "substation")
    }
