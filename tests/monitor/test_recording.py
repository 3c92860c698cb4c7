import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from gridlib import Grid, InputError, load_grid
from gridlib.monitor import read_recording

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

EXPORTS = Path(__file__).with_name("exports")
TIME = np.arange(6) / 50
VM = 1 + np.arange(12).reshape(6, 2) / 100
VA = np.arange(12).reshape(6, 2) * 20.0 - 100.5
WIDE = pd.DataFrame(
    {"Time": TIME}
    | {"Bus 1 V pu": VM[:, 0], "Bus 7 V pu": VM[:, 1]}
    | {"Bus 1 V angle": VA[:, 0], "Bus 7 V angle": VA[:, 1]}
)
LONG = pd.DataFrame({"t": TIME.repeat(2), "bus": [1, 7] * 6, "vm": VM.ravel(), "va": VA.ravel()})
DATES = pd.Timestamp("2024-01-31 23:59:59.96") + pd.to_timedelta(np.arange(6) * 20, "ms")


def csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def named(*names):
    return csv(WIDE.set_axis(names, axis=1))


CLEAN = csv(WIDE)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
MELTED = LONG.melt(["t", "bus"], var_name="quantity")
RADIANS = LONG.assign(va=np.radians(LONG.va))


@pytest.fixture(scope="module")
def grid():
    lines = {"from_bus": [1, 3], "to_bus": [3, 7], "x": [0.1, 0.1]}
    buses = {"bus": [1, 3, 7], "load_mw": [0, 90, 0]}
    return Grid.from_tables(buses, lines, {"bus": [1, 7], "mw": [0, 50]}, dynamics="typical")


@pytest.fixture(scope="module")
def read(grid, tmp_path_factory):
    def write_and_read(files, **options):
        folder = tmp_path_factory.mktemp("export")
        files = {"export.csv": files} if isinstance(files, str) else files
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8", newline="")
        return read_recording([folder / name for name in files], grid, **options)

    return write_and_read


def assert_clean(runs):
    assert list(runs.machine.values) == ["1:1", "7:1"]
    assert runs.rate == 50
    np.testing.assert_allclose(runs.time, TIME, atol=1e-6)
    np.testing.assert_allclose(runs.vm, VM[None])
    np.testing.assert_allclose(runs.va, VA[None])


SAME = {
    "wide": CLEAN,
    "long": csv(LONG),
    "long by machine": csv(
        LONG.rename(columns={"bus": "Machine"}).assign(Machine=["1:1", "7:1"] * 6)
    ),
    "long by machine and bus": csv(LONG.assign(machine=["1:1", "7:1"] * 6)),
    "long with ids": csv(LONG.assign(id=1).iloc[:, ::-1]),
    "long, buses as floats": csv(LONG.astype(float)),
    "long by quantity": csv(MELTED),
    "long with a unit column": csv(
        RADIANS.melt(["t", "bus"]).assign(unit=["pu"] * 12 + ["rad"] * 12)
    ),
    "long by channel": csv(WIDE.melt("Time", var_name="signal")),
    "a file a quantity": {
        "vm.csv": csv(pd.DataFrame({"time": TIME, "1:1": VM[:, 0], "7:1": VM[:, 1]})),
        "va.csv": csv(pd.DataFrame({"time": TIME, "7": VA[:, 1], "1": VA[:, 0]})),
    },
    "a file a bus": {
        f"bus{bus}.csv": csv(rows.drop(columns="bus")) for bus, rows in LONG.groupby("bus")
    },
    "files that overlap": {"b.csv": csv(WIDE[2:]), "a.csv": csv(WIDE[:4])},
    "other names": named(
        "time_s", "vm_1:1", "VM[7]", "bus1_angle_deg", "Gen 7 #1 voltage angle (°)"
    ),
    "title": "Fault; May\nTime,10:00\n,,,,\n" + CLEAN,
    "byte-order mark, CR": "\ufeff" + CLEAN.replace("\n", "\r"),
    "empty rows": HEADER + "\n,,,,\n" + "  \n".join(ROWS),
    "semicolons, decimal comma": csv(WIDE, sep=";", decimal=","),
    "tabs, capitals": csv(WIDE, sep="\t").upper(),
    "quotes, spaces": csv(WIDE, quoting=1).replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "reversed": csv(WIDE.iloc[::-1, ::-1]),
    "other channels": csv(
        WIDE.assign(**{"Bus 1 I mag": 9, "Gen 7 angle": 9, "PMU 7 vm": 9, "Bus 3 vm": 9, "x": "a"})
    ),
    "row of units": csv(RADIANS.assign(t=LONG.t * 1e3)).replace("va\n", "va\nms,,p.u.,rad\n"),
    "radians": csv(RADIANS.rename(columns={"va": "Angle [rad]"})),
    "angles past 180": csv(LONG.assign(va=LONG.va % 360 + 720)),
    "repeated instant": "".join([HEADER, *ROWS[:2], "0.04,0.5,0.5,0,0\n", *ROWS[2:]]),
    "repeated, newest first": "".join([HEADER, *ROWS[:1:-1], "0.04,0.5,0.5,0,0\n", *ROWS[1::-1]]),
    "epoch": csv(WIDE.assign(Time=TIME + 1_700_000_000)),
    "epoch in ns": csv(WIDE.assign(Time=DATES.as_unit("ns").astype(int))).replace(
        "Time", "time_ns"
    ),
    "ISO": csv(WIDE.assign(Time=[date.isoformat() + "+01:00" for date in DATES])),
    "day first": csv(WIDE.assign(Time=DATES.strftime("%d/%m/%Y %H:%M:%S.%f"))),
    "day first, either way round": csv(
        WIDE.assign(Time=(DATES - pd.Timedelta(days=29)).strftime("%d.%m.%Y %H:%M:%S,%f"))
    ),
    "from the 12th to the 13th": csv(
        WIDE.assign(Time=(DATES - pd.Timedelta(days=19)).strftime("%d/%m/%y %H:%M:%S.%f"))
    ),
    "month by name, 12 hours, zone": csv(
        WIDE.assign(Time=DATES.strftime("%b %d, %Y %I:%M:%S.%f %p CEST"))
    ),
    "time before date": csv(WIDE.assign(Time=DATES.strftime("%H:%M:%S.%f %d/%m/%Y"))),
    "p.m. to a.m.": csv(WIDE.assign(Time=DATES.strftime("%I:%M:%S.%f %p").str.replace("M", ".m."))),
    "past midnight, shuffled": csv(WIDE.assign(Time=DATES.time).iloc[[3, 0, 5, 1, 4, 2]]),
    "spreadsheet dates": csv(WIDE.assign(Time=45478.375 + TIME / 86400)).replace(
        "Time", "Time [days]"
    ),
    "a switching in both files": {
        name: "".join([HEADER, *ROWS[first:2], "0.04,0.5,0.5,0,0\n", *ROWS[2:last]])
        for name, first, last in [("a.csv", 1, 6), ("b.csv", 0, 4)]
    },
    "a switching between files": {
        "a.csv": "".join([HEADER, *ROWS[2:]]),
        "b.csv": "".join([HEADER, *ROWS[:2], "0.04,0.5,0.5,0,0\n"]),
    },
    "rows twice": CLEAN + "".join(ROWS),
    "a comment of two lines": csv(WIDE.assign(comment="one,\ntwo")),
    "date and time apart": csv(WIDE.assign(Time=DATES.time, Date=DATES.date)),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_alike(read, form):
    assert_clean(read(SAME[form]))


def test_the_caller_names_columns_units_and_base(read):
    table = RADIANS.assign(t=LONG.t * 1e3, bus=["North", "South"] * 6, vm=LONG.vm * ([10, 20] * 6))
    text = csv(table.set_axis(["", "Station", "U [kV]", "phi"], axis=1))
    columns = {"": "time", "u [kV]": "vm", "phi": "va", "North": "1", "South": "7:1"}
    options = {"columns": columns, "units": {"time": "ms", "va": "rad"}}
    assert_clean(read(text, base={1: 10, 7: 20}, **options))
    with pytest.raises(InputError, match="not in per unit"):
        read(text, **options)
    with pytest.raises(InputError, match=r"about 0\.00105 per unit"):
        read(text, base=1e4, **options)


def test_clock_times_keep_their_start_and_seconds_stay_as_they_are(read):
    assert read(SAME["ISO"]).start == "2024-01-31T22:59:59.960000"
    np.testing.assert_allclose(read(csv(WIDE.assign(Time=TIME + 5))).time, TIME + 5)


@settings(max_examples=20)
@given(st.sets(st.integers(4, 9)), st.permutations(range(12)))
def test_lost_rows_are_nan_in_any_order(read, lost, order):
    with warnings.catch_warnings(action="ignore"):  # of the gaps
        runs = read(csv(LONG.iloc[[row for row in order if row not in lost]]))
    expected = VM.copy()
    expected.flat[list(lost)] = np.nan
    np.testing.assert_allclose(runs.vm[0], expected)
    np.testing.assert_allclose(runs.time, TIME)


def test_no_value_is_seen_before_its_stamp(read):
    runs = read(csv(LONG.assign(t=LONG.t + [0, 0.002] * 6)))
    np.testing.assert_allclose(runs.time, TIME + 0.002)
    np.testing.assert_allclose(runs.vm[0], VM)


def test_a_missing_machine_is_named_or_left_silent(read):
    text = csv(LONG[LONG.bus == 1])
    with pytest.raises(InputError, match="no voltage magnitude for machines 7:1"):
        read(text)
    assert read(text, strict=False).vm.isnull().all("time").values.tolist() == [[False, True]]


REFUSED = {
    "is empty": "",
    "no header": "".join(ROWS),
    "no rows": HEADER,
    "two instants": HEADER + ROWS[0],
    r"line 4, column 'Bus 1 V pu': 'about 1.04'": CLEAN.replace("1.04", "about 1.04"),
    "line 4: inf is no measurement": CLEAN.replace("1.04", "inf"),
    "line 4: -1 is no measurement": CLEAN.replace("1.04", "-1"),
    "line 4 has 6 cells": CLEAN.replace("1.04", "1,04"),
    "line 4 has 4 cells": CLEAN.replace("1.04,", ""),
    "line 8, column 'Time': 'Total'": CLEAN + "Total,1,1,1,1\n",
    "buses that grid lacks: 8": csv(WIDE.assign(**{"Bus 8 V pu": 1})),
    "'grad' as the unit": CLEAN.replace("7 V angle", "7 V angle [grad]"),
    "would be about 241": csv(LONG.assign(vm=LONG.vm * 230)),
    "give their unit": csv(WIDE.assign(Time=TIME * 1e3)),
    "several different values": csv(pd.concat([LONG, LONG.assign(va=LONG.va + 120)]).sort_index()),
    "line 3 and .*line 8 give different": CLEAN + "0.024,1,1,1,1\n",
    "line 3: .*quotation mark": csv(WIDE.assign(x=list("abcdef"))).replace(",b", ',"b'),
    "from EDT to EST": csv(WIDE.assign(Time=DATES.astype(str) + ([" EDT"] * 5 + [" EST"]))),
    "'59:59.960000' is not a time": csv(WIDE.assign(Time=DATES.strftime("%M:%S.%f"))),
    "jumps by 498": csv(WIDE.assign(Time=TIME / 200)) + "498.5,1,1,1,1\n",
    "jumps by": CLEAN + "1700000000,1,1,1,1\n",
    "both a bus and a quantity": named("time", "vm", "va", "a", "b"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, message):
    with pytest.raises(InputError, match=rf"export\.csv.*{message}"):
        read(REFUSED[message])


@pytest.fixture(scope="module")
def clean():
    runs = read_recording(EXPORTS / "clean.csv")
    assert (runs.sizes["time"], runs.rate, runs.notes) == (60, 30, [])
    assert runs.vm[0, 1].values.tolist() == [1.01967, 1.00983]
    return runs


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("am_pm", "2024-03-25T13:00:00"),
        ("zone_name", "2024-07-05 09:00:00.000 EDT"),
        ("midnight", "23:59:59.000"),
        ("us_date", "03/05/2024 09:00:00.000"),
        ("serial_dates", "45478.3750000000"),
        ("decimal_comma", None),
        ("utf_16", None),
        ("windows_1252", None),
    ],
)
def test_an_export_reads_as_the_clean_one(clean, name, start):
    units = {"time": "days"} if name == "serial_dates" else None
    runs = read_recording(EXPORTS / f"{name}.csv", units=units)
    assert (runs.rate, runs.attrs.get("start")) == (30, start)
    np.testing.assert_allclose(runs.time, clean.time, atol=5e-4)
    xr.testing.assert_equal(runs.assign_coords(time=clean.time), clean)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("serial_dates", "spreadsheet dates, give their unit: units={'time': 'days'}"),
        ("bunched_clock", "look like arrival times"),
        ("restarted_clock", "line 2 and .*line 50 give different values"),
    ],
)
def test_an_export_with_a_wrong_clock_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        read_recording(EXPORTS / f"{name}.csv")


@pytest.mark.parametrize("filler", ["9999.00000", "-9999", "999.9", "32767", "3.4e38", "0"])
def test_a_row_of_fillers_is_missing_and_counted(clean, tmp_path, filler):
    path = tmp_path / "export.csv"
    path.write_text((EXPORTS / "filler_row.csv").read_text().replace("9999.00000", filler))
    with pytest.warns(UserWarning, match="missing in 1 of 60 frames"):
        runs = read_recording(path)
    assert len(runs.notes) == 1
    xr.testing.assert_equal(runs, clean.where(clean.time != 1))


def test_in_volts_a_filler_is_no_dip_and_a_measurement_no_filler(read):
    volts = LONG.assign(vm=np.where(LONG.t == 0.02, 9999, [10_000, 80_000] * 6))
    with pytest.warns(UserWarning, match="Fillers"):
        runs = read(csv(volts), base={1: 10_000, 7: 80_000})
    np.testing.assert_equal(runs.vm.values[0, 1], [0.9999, np.nan])


def test_a_bolted_fault_is_no_filler(read):
    assert read(CLEAN.replace("1.04", "0")).vm[0, 2, 0] == 0


@pytest.mark.parametrize("spelling", ["132,790.0", "132.790,0", "132 790", "132'790.00"])
def test_thousands_may_be_set_apart(read, spelling):
    assert (read(csv(LONG.assign(vm=spelling)), base=132_790).vm == 1).all()


def test_an_odd_rate_is_noted(read):
    with pytest.warns(UserWarning, match="208.3 frames a second is no rate"):
        read(csv(WIDE.assign(Time=np.arange(6) * 0.0048)))


@pytest.mark.parametrize(
    "time",
    [
        np.r_[np.arange(200) / 1000, 0.2 + np.arange(100) / 50],
        np.concatenate([start + np.arange(50) / 50 for start in (0, 5, 10, 15)]),
        np.flatnonzero(np.random.default_rng(0).random(300) > 0.4) / 50,
    ],
    ids=["a step that grows", "triggered stretches", "heavy losses"],
)
def test_honest_gaps_are_noted_and_not_taken_for_arrival_times(read, time):
    with pytest.warns(UserWarning, match="Nothing was measured"):
        runs = read(csv(WIDE.iloc[np.zeros(len(time), int)].assign(Time=time)))
    np.testing.assert_allclose(runs.dropna("time").time, time)


def test_a_tilde_is_the_home_folder(clean, monkeypatch):
    monkeypatch.setenv("HOME", str(EXPORTS))
    xr.testing.assert_identical(read_recording("~/clean.csv"), clean)


def test_powerworld_export(data):
    files = sorted((data / "recordings").glob("uiuc150_*.csv"))
    runs = read_recording(files, load_grid("uiuc150"))
    assert runs.sizes["time"] == 1801
    assert runs.rate == 30
    assert runs.vm.sel(time=10, machine="1:1").item() == 1.0078  # the row after the fault
    assert runs.va.notnull().all()
    with pytest.raises(InputError, match="buses that ieee118 lacks: 119"):
        read_recording(files, load_grid("ieee118"))


def test_micro_pmu(data):
    columns = {"": "time [ns]", "L1-Mag [Vrms]": "Bus 90 vm", "L1-Ang [Deg]": "Bus 90 va"}
    runs = read_recording(data / "recordings/lbnl_micro_pmu.csv", columns=columns, base=277)
    assert (runs.rate, runs.sizes["time"]) == (120, 197)
    assert runs.start.startswith("2017-01-11T07:29:17.36666")
    assert runs.vm[0, 0].item() == pytest.approx(288.80365 / 277)
    assert runs.va[0, 0].item() == pytest.approx(113.818695)
