import xarray as xr

from gridlib import load_grid, transient
from gridlib.grid import example_files
from gridlib.report.both_places import wide_at_both_places


def test_shared_draws_give_the_campaign_of_each_place(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDLIB_CACHE", str(tmp_path))
    grid = load_grid(*example_files())
    both = wide_at_both_places(grid, 12, 3, 0.25, 4.0)
    assert not both["terminal"].vm.equals(both["substation"].vm)
    for pmus, runs in both.items():
        alone = transient.campaign(grid, "wide", 12, 3, unstable_share=0.25, duration=4, pmus=pmus)
        xr.testing.assert_identical(runs, alone)
