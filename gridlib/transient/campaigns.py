"""Many random scenarios with a set share of unstable ones, in memory or on disk.

Scenarios are drawn and labelled until the mix can be met. Those to keep are then chosen, and
simulated again with their traces recorded.
"""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import xarray as xr

from gridlib import parallel
from gridlib.errors import InputError, TooLargeError
from gridlib.grid.grid import Grid, check_grid
from gridlib.transient import mixing, runs
from gridlib.transient.engine.clock import Clock
from gridlib.transient.engine.operating_point import OperatingPoint
from gridlib.transient.instruments import MEASURED, Columns, Instruments
from gridlib.transient.recipes import RECIPES
from gridlib.transient.recipes.base import LATEST_START, Recipe

MOST_PROFILES = 10_000_000
_VALUES_A_CHUNK = 1_200_000  # samples times machines


def campaign(
    grid: Grid,
    recipe: str = "paper",
    n: int = 6046,
    seed: int = 0,
    *,
    unstable_share: float | Literal["usual"] | None = "usual",
    duration: float = 20.0,
    rate: float | None = None,
    sites: Iterable[str] | None = None,
    path: str | os.PathLike | None = None,
    step: float | None = None,
    pmus: str = "terminal",
    aim: bool | None = None,
) -> xr.Dataset:
    """Simulate `n` random scenarios, and return them as `simulate` does, in single precision.

    There are four recipes:

    - "paper": bolted faults of 4 to 8 cycles at each bus and at 25, 50 and 75 % of each line, at
      5, 7 or 10 % above base load, each load varied by 2 %.
    - "faults": 85 to 115 % load, each load and generator varied by 10 %, up to two lines out
      beforehand, and faults of 4 to 20 cycles at any position, half of them through 0.001 to
      0.1 pu. 6 % of its runs only trip a line and 4 % have no event. It never splits the grid.
    - "wide": half as "faults". The rest are two faults in a row, a reclosure, two line trips, a
      unit trip with or without a fault, a step of load, or a fault of up to 30 cycles that retains
      0.2 to 0.7 pu. A run that is too short for a whole sequence gets its beginning.
    - "edge": the operating points and faults of "faults", in pairs that last 1 to 100 ms less and
      more than their critical clearing time, where that is from 0.02 to 0.8 s.

    Args:
        grid: A grid with machine models.
        recipe: "paper", "faults", "wide" or "edge".
        n: How many profiles to keep.
        seed: The same seed gives the same data, on any number of cores or workers.
        unstable_share: The mix to keep. "usual" is the paper's share, 592 in 6,046, or a half for
            "edge". `None` keeps runs as they are drawn. A mix that can be met neither in 50 draws
            a profile nor by aiming is an error, which gives the cause.
        duration: Seconds to simulate. A run's first event starts between 0.5 and 1.5 s.
        rate: Samples a second; by default one a cycle.
        sites: Confine every event and outage to these names from `sites(grid)`. Units trip and
            loads step only at the buses among them.
        path: A Zarr store to write and open lazily. The same call resumes an interrupted one,
            and checks a finished one and repairs any damage.
        step: The longest integration step, as in `simulate`.
        pmus: "terminal" or "substation", as in `simulate`.
        aim: Whether "faults" and "wide" make up for too few unstable runs with pairs as in "edge".
            By default they do once it is clear that 50 draws a profile will not be enough. `True`
            aims as soon as there are enough stable runs, which is quicker, and `False` never does.
            An aimed unstable run comes with its stable twin, for up to half of the stable runs.

    Returns:
        Runs that also hold `loading`, `outages` and `operating_point`, which a few profiles share.
        `kind`, `site` and `t_fault` are those of a run's first event, and `t_clear` is when its
        last one ends. The attribute `aimed` counts the aimed runs. If there are any, the runs hold
        `critical_clearing_time`, which is NaN for the others.

        The `natural_share` is that of unstable runs among the recipe's own `draws`, without those
        aimed to meet the mix. Others count its draws that were left out: `failed_draws`,
        `impossible_draws`, whose operating point or event cannot exist, and for "edge",
        `edgeless_draws`, at whose operating point too few faults can be aimed.
    """
    check_grid(grid)
    share = _check_mix(recipe, unstable_share, aim)
    if not (isinstance(n, Integral) and n > 0 and isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"n must be a whole number above 0 and seed one from 0, not {n}, {seed}.")
    longest_step = OperatingPoint(grid).stable_step() if step is None else step
    clock = Clock.of(duration, grid.frequency if rate is None else rate, longest_step)
    if duration <= LATEST_START + 0.5:
        raise InputError(f"duration must be over 2 s, when faults have cleared, not {duration}.")
    if path is None:
        values = n * clock.samples * len(grid.machines) * len(MEASURED)
        runs.check_memory(values, np.float32, "Pass path= to keep the campaign on disk.")
    if n > MOST_PROFILES:
        raise TooLargeError(f"A campaign holds at most {MOST_PROFILES:,} profiles, not {n:,}.")
    instruments = Instruments(grid, pmus=pmus)
    drawer = RECIPES[recipe](grid, int(seed), clock, sites)
    if path is None:
        return carry_out(mixing.plan(drawer, n, share, aim, None), recipe, instruments)

    from gridlib.transient.store import Store  # Zarr is slow to import

    asked: dict[str, Any] = {
        "recipe": recipe,
        "seed": int(seed),
        "n": int(n),
        "unstable_share": share,
    }
    asked |= {"sites": drawer.sites, "duration": clock.duration, "rate": clock.rate}
    asked |= {"step": None if step is None else float(step)}
    asked |= {} if pmus == "terminal" else {"pmus": pmus}
    asked |= {} if aim is None else {"aim": aim}
    store = Store(path, grid, asked, _chunk_size(drawer))
    if store.sound:
        return store.open()
    with store.writing():
        if store.recipe != recipe:
            drawer = RECIPES[store.recipe](grid, int(seed), clock, drawer.sites)
        plan = mixing.plan(drawer, n, share, aim, store)
        work, jobs = partial(_record, plan.source, instruments), plan.chunks(store.size)
        chunks = store.chunks_to_simulate()
        results = parallel.run(work, [jobs[chunk] for chunk in chunks], "Recording")
        for chunk, columns in zip(chunks, results, strict=True):
            store.write(chunk, runs.as_runs(columns, grid, clock, instruments))
        if store.needs_labels:
            labels = runs.gather(store.labels(), n)
            about = {"recipe": store.recipe, "seed": int(seed)} | plan.counts
            store.finish(runs.as_runs(labels, grid, clock, instruments, **about))
    return store.open()


def carry_out(plan: mixing.Plan, name: str, instruments: Instruments) -> xr.Dataset:
    """The runs that a plan keeps, in memory. Other instruments can share the plan."""
    recipe = plan.source.recipe
    work, jobs = partial(_record, plan.source, instruments), plan.chunks(_chunk_size(recipe))
    columns = runs.gather(parallel.run(work, jobs, "Recording"), len(plan.kept))
    about = {"recipe": name, "seed": recipe.seed} | plan.counts
    return runs.as_runs(columns, recipe.grid, recipe.clock, instruments, **about)


def _chunk_size(recipe: Recipe) -> int:
    return max(1, _VALUES_A_CHUNK // (recipe.clock.samples * len(recipe.grid.machines)))


def _check_mix(recipe: str, share: object, aim: object) -> float | None:
    """The share of unstable runs to keep."""
    if not (isinstance(recipe, str) and recipe in RECIPES):
        raise InputError(f"There is no campaign {recipe!r}. Choose from {list(RECIPES)}.")
    if not (aim is None or isinstance(aim, bool)):
        raise InputError(f"aim must be True, False or None, not {aim!r}.")
    if aim is not None and (recipe not in ("faults", "wide") or (aim and share is None)):
        raise InputError(
            'aim= is for meeting the unstable_share of a "faults" or "wide" campaign. Leave it out.'
        )
    if share is None:
        return None
    if isinstance(share, str) and share == "usual":
        return RECIPES[recipe].usual_share
    if isinstance(share, bool) or not (isinstance(share, Real) and 0 <= float(share) <= 1):
        raise InputError(
            f'unstable_share must be a number from 0 to 1, "usual" or None, not {share!r}.'
        )
    return float(share)


def _record(source: mixing.Source, instruments: Instruments, kept: np.ndarray) -> Columns:
    recipe = source.recipe
    points, places = np.divmod(kept, recipe.per_point)

    def parts() -> Iterator[Columns]:
        for point in np.unique(points).tolist():
            draw, chosen = source.draw(point), places[points == point]
            scenarios = [draw.scenarios[place] for place in chosen]
            shared = {"loading": draw.load, "outages": draw.outages, "operating_point": point}
            columns = runs.record(
                draw.point, scenarios, recipe.clock, instruments, np.float32, recipe.judges_cut_off
            )
            if draw.limits or source.aimed:
                limits = draw.limits or [np.nan] * recipe.per_point
                columns["critical_clearing_time"] = np.array(limits)[chosen]
            yield columns | {name: np.full(len(scenarios), v) for name, v in shared.items()}

    return runs.gather(parts(), len(kept))
