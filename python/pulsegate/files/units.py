"""Units of time and energy, as headings and attributes spell them."""

import re

from pulsegate.errors import PulsegateError

# Positions along an axis that has no unit.
_COUNTING = re.compile(
    r"(?:sample|sequence|index|point|pt|tick|clock|clk|cycle|bin|count|number)s?|a\.?u\.?|[-#1]?"
)
_LONGEST = 40


def size_in(unit: str, base: str) -> float | None:
    """How many of `base` make the unit; None if it is unknown, or measures something else."""
    from units_llnl import Unit

    # Headings come in any case, and no waveform is timed in megaseconds.
    spelt = unit.strip().casefold()
    if base != "s" and unit.strip() != "meV":
        spelt = re.sub(r"^[mg](?=ev|hz)", lambda prefix: prefix[0].upper(), spelt)
    spelt = re.sub("hz$", "Hz", re.sub("ev(?:ee|nr)?$", "eV", spelt))
    if not 0 < len(spelt) <= _LONGEST or not (parsed := Unit(spelt)).has_same_base(Unit(base)):
        return None
    size = float(f"{parsed.convert(1.0, Unit(base)):.7g}")
    return size if 1e-20 < size < 1e20 else None


def seconds_in(unit: str) -> float | None:
    """None for a unit that only counts, such as `samples`. An unknown one is refused."""
    if _COUNTING.fullmatch(unit.strip().casefold()):
        return None
    if seconds := size_in(unit, "s"):
        return seconds
    raise PulsegateError(f"`{unit[:_LONGEST]}` is not a known unit of time: use s, ms, us or ns")


def unit_of(heading: str, not_units: str, base: str) -> str:
    """A heading's unit, known or not: what stands in its brackets, or else among its words."""
    brackets = [b.strip().removeprefix("in ") for b in re.findall(r"[(\[]([^()\[\]]*)", heading)]
    words = (w for w in re.findall(r"[^\W\d_]+", heading) if not re.fullmatch(not_units, w, re.I))
    candidates = brackets or [*words]
    known = (unit for unit in candidates[:9] if size_in(unit, base))
    return next(known, candidates[-1] if candidates else "")
