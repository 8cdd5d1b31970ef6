"""What `train` says and plots of its self-check, in the user's units."""

from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.files.reports import Page

from ..config import Config, filters_of
from .self_check import AREA_ERROR, Check


def check_summary(config: Config, check: Check) -> dict[str, Any]:
    per_channel = filters_of(config).codes_per_channel
    unit = "kev" if config.kev_per_bin else "channels"

    def energy(heights: float | list[float]) -> Any:
        return np.round(config.kev(np.divide(heights, per_channel)), 4).tolist()

    def cps(rate: float) -> float:
        return float(f"{rate / config.sample_period_s:.3g}")

    width = (config.kev_per_bin or 1) / per_channel
    return {
        f"threshold_{unit}": energy(check["threshold"]),
        "highest_rate_cps": cps(check["highest_rate"]),
        "efficiency": {
            f"energy_{unit}": energy(check["heights"]),
            "share": np.round(check["efficiency"], 3).tolist(),
        },
        "rates": [
            {
                "rate_cps": cps(trial["rate"]),
                f"lines_{unit}": energy(trial["lines"]),
                f"fwhm_{unit}": [float(f"{fwhm * width:.3g}") for fwhm in trial["fwhm"]],
                "area_error": np.round(trial["area_error"], 4).tolist(),
                "area_sigma": np.round(trial["area_sigma"], 4).tolist(),
                "kept": round(trial["kept"], 3),
                "flags": trial["flags"],
                "holds": trial["holds"],
            }
            for trial in check["trials"]
        ],
    }


def check_rows(config: Config, summary: dict[str, Any]) -> list[dict[str, str]]:
    unit, name = _units(config)
    return [
        {
            "Counts/s": f"{row['rate_cps']:,.0f}",
            "Counted": f"{row['kept']:.0%}",
            f"FWHM ({name})": f"{row[f'fwhm_{unit}'][1]:.3g} at {row[f'lines_{unit}'][1]:.4g}",
            "Area errors": " ".join(f"{error:+.1%}" for error in row["area_error"]),
            "Holds": "yes" if row["holds"] else ", ".join(["no", *row["flags"]]),
        }
        for row in summary["rates"]
    ]


def verdict(config: Config, summary: dict[str, Any]) -> str:
    unit, name = _units(config)
    counted = f"Half of the pulses of {summary[f'threshold_{unit}']:.3g} {name} are counted. "
    rate = f"{summary['highest_rate_cps']:,.0f} counts a second"
    if summary["rates"][0]["holds"]:
        return (
            f"{counted}Areas hold to {AREA_ERROR:.0%} up to {rate}, and faster frames are flagged"
        )
    return f"{counted}Areas do not hold to {AREA_ERROR:.0%}, and frames over {rate} are flagged"


def check_text(config: Config, summary: dict[str, Any]) -> str:
    rows = check_rows(config, summary)
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = (
        "  ".join(cell.rjust(n) for cell, n in zip(line, widths, strict=True)) for line in lines
    )
    return "\n".join([f"{verdict(config, summary)}:", *table])


def write_check(folder: Path, config: Config, summary: dict[str, Any], findings: str) -> None:
    (unit, name), rates = _units(config), summary["rates"]
    page = Page(
        "Gamma spectrometer: self-check",
        passed=rates[0]["holds"],
        verdict=verdict(config, summary) + ".",
    )
    page.text(findings + ".")
    page.text(
        "The firmware was run on the recording's own pulses, added up to each rate: three lines of "
        "equal area, on the recording's spectrum with its own lines smoothed away."
    )
    cps = [row["rate_cps"] for row in rates]
    with page.figure("Efficiency against energy; width and area against rate.", columns=3) as axes:
        axes[0].semilogx(*summary["efficiency"].values(), ".-")
        axes[0].set(xlabel=f"Energy ({name})", ylabel="Share counted", ylim=(0, 1.05))
        for line, label in enumerate(("low line", "middle line", "high line")):
            axes[1].semilogx(cps, [row[f"fwhm_{unit}"][line] for row in rates], ".-", label=label)
            errors, sigmas = (
                [100 * row[key][line] for row in rates] for key in ("area_error", "area_sigma")
            )
            axes[2].errorbar(cps, errors, sigmas, fmt=".-")
        axes[1].set(xlabel="Counts a second", ylabel=f"FWHM ({name})", ylim=(0, None))
        axes[1].legend()
        axes[2].axhspan(-100 * AREA_ERROR, 100 * AREA_ERROR, color="0.9")
        axes[2].set(xscale="log", xlabel="Counts a second", ylabel="Area error (%)")
    page.table(check_rows(config, summary))
    page.write(folder, summary)


def _units(config: Config) -> tuple[str, str]:
    return ("kev", "keV") if config.kev_per_bin else ("channels", "channels")
