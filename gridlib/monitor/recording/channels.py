"""What a column's name says: which quantity, where, and in what unit."""

import re
from dataclasses import dataclass
from math import pi

DAY = 86_400.0
# What turns each unit into seconds, per unit or degrees. Volts need the caller's base (None).
UNITS: dict[str, dict[str, float | None]] = {
    "time": {
        **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
        **dict.fromkeys(["ms", "millis", "milliseconds"], 1e-3),
        **dict.fromkeys(["us", "μs", "microseconds"], 1e-6),
        **dict.fromkeys(["ns", "nanoseconds"], 1e-9),
        "days": DAY,
    },
    "vm": {"pu": 1.0, "perunit": 1.0} | dict.fromkeys(["v", "volts", "vrms", "kv", "kvrms"]),
    "va": {
        **dict.fromkeys(["°", "deg", "degree", "degrees"], 1.0),
        **dict.fromkeys(["rad", "radian", "radians"], 180 / pi),
    },
}
_TIME = {"t", "time", "times", "timestamp", "datetime", "epoch", "utc", "unix"}
_TIME_FILLER = {"stamp", "date", "in", "iso", "local", "elapsed", "simulation", "of", "day"}
_MAGNITUDE = {"vm", "vmag", "vpm", "vpu", "mag", "magnitude", "magnitudes"}
_ANGLE = {"va", "vang", "vangle", "vpa", "ang", "angle", "angles", "theta"}
_VOLTAGE = {"v", "volt", "voltage", "voltages"}
_MACHINE = {"gen", "generator", "machine"}
_FILLER = {"bus", "terminal", "phasor", "value", "at", "of", "in"}
_UNIT_WORDS = {*UNITS["vm"], *UNITS["va"]} - {"v"}

_BRACKETS = re.compile(r"[\[(]([^\])]*)[\])]")
_PLACE = re.compile(r"(\d+)(?:\.0+(?!\d))?(?:\s*[:#]\s*([^\W_]+))?")


@dataclass(frozen=True)
class Channel:
    """A voltage channel. Whatever its name leaves unsaid is empty."""

    quantity: str  # "vm" or "va"
    place: str  # a bus, "10", or a machine, "10:1"
    units: frozenset[str]


def plain(name: object) -> str:
    """A name without the differences of case and spacing that never matter."""
    return " ".join(str(name).casefold().split())


def time_units(name: str) -> frozenset[str] | None:
    """The units in the name of a time column; None if it is another column."""
    rest, units = _split(name)
    words = set(re.findall(r"[^\W_]+", rest))
    stated = words & set(UNITS["time"])
    if words - stated - _TIME - _TIME_FILLER or not (words & _TIME or "seconds" in words):
        return None
    return frozenset(units - _TIME - _TIME_FILLER | stated)


def channel(name: str) -> Channel | None:
    """Read a name such as "Bus 10 V angle" or "vm 10:1 [pu]".

    Any word that we do not know gives None, so that a current, a rotor angle or "PMU 3" is never
    taken for the voltage of a bus.
    """
    rest, units = _split(name)
    places = [":".join(filter(None, match)) for match in _PLACE.findall(rest)]
    # A machine may come with its own bus: "10:1" and "10".
    places = [each for each in places if not any(name.startswith(f"{each}:") for name in places)]
    words = set(re.findall(r"[^\W_]+|°", _PLACE.sub(" ", rest)))
    units |= words & _UNIT_WORDS
    words -= _UNIT_WORDS | _FILLER
    magnitude, angle = bool(words & _MAGNITUDE), bool(words & _ANGLE)
    maybe_rotor = words & _MACHINE and angle and not any(word[0] == "v" for word in words)
    unknown = words - _MAGNITUDE - _ANGLE - _VOLTAGE - _MACHINE
    if unknown or len(places) > 1 or (magnitude and angle) or maybe_rotor:
        return None
    if angle or (not magnitude and units & set(UNITS["va"])):
        quantity = "va"
    else:
        quantity = "vm" if magnitude or words & _VOLTAGE or units & set(UNITS["vm"]) else ""
    return Channel(quantity, "".join(places).lstrip("0").upper(), frozenset(units))


def of_file(stem: str) -> Channel:
    """What a file's name, such as "fault_vm" or "bus10", says of all its columns."""
    words = set(re.findall(r"[a-z]+", plain(stem)))
    said = [key for key, known in (("vm", _MAGNITUDE), ("va", _ANGLE)) if words & known]
    bus = re.search(r"(?<![a-z\d])bus[ _-]?0*(\d+)", plain(stem))
    quantity = said[0] if len(said) == 1 else ""
    return Channel(quantity, bus[1] if bus else "", frozenset(words & _UNIT_WORDS))


def _split(name: str) -> tuple[str, set[str]]:
    """A name without its brackets, and the units that they held."""
    name = plain(name).replace("p.u.", "pu").replace("p.u", "pu").replace("per unit", "pu")
    units = {unit.replace(" ", "") for unit in _BRACKETS.findall(name)} - {"", "-"}
    # "vm[10]" holds a place, not a unit.
    places = {unit for unit in units if _PLACE.fullmatch(unit)}
    return " ".join([_BRACKETS.sub(" ", name), *places]), units - places
