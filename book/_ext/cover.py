"""Draw the picture of the README and the front page: `make book/_static/cover.png`."""

import sys

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from gridlib import Grid, cascade, load_grid, monitor, plot, transient
from gridlib.report import figures


def draw_swings(grid: Grid, ax: Axes) -> None:
    faults = [transient.BusFault(10, start=0.3, duration=lasts) for lasts in (0.12, 0.2)]
    runs = transient.simulate(grid, faults, duration=2.0)
    alarms = monitor.Monitor.pretrained(grid.name).predict(monitor.add_noise(runs, 0.01))
    assert list(alarms.alarm) == list(runs.unstable.values) == [False, True]
    named, when = alarms.critical[1], alarms.t_alarm[1]
    plot.swings(runs[["rotor_angle"]], 0, highlight=named, legend=False, ax=ax)
    lost = runs.rotor_angle[1].sel(machine=named) - runs.rotor_angle[1].median("machine")
    ax.plot(runs.time, lost, color=figures.RED)
    at = when, lost.interp(time=when).item()
    ax.plot(*at, "o", color=figures.INK)
    ax.annotate("alarm", at, xytext=(-6, 4), textcoords="offset points", ha="right")
    ax.text(1.08, 300, "cleared too late", color=figures.RED)
    ax.text(0.95, 85, "cleared in time", color=figures.BLUE)
    ax.set(ylabel="Rotor angle (degrees)", ylim=(-90, 360), xticks=[0, 0.5, 1, 1.5, 2])
    ax.set_title("Will a generator fall out of step?")


def draw_cascade(grid: Grid, ax: Axes) -> None:
    ranking = cascade.screen(grid, k=2, n=3000, draws=8)
    plot.cascade(grid, cascade.trip_log(grid, ranking.iloc[0]), ax=ax)
    ax.set_title("How soon will an outage cascade?")


if __name__ == "__main__":
    figures.use_style()
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), width_ratios=[1, 1.25])
    ieee118 = load_grid("ieee118")
    draw_swings(ieee118, axes[0])
    draw_cascade(ieee118, axes[1])
    figure.savefig(sys.argv[1], dpi=160)
