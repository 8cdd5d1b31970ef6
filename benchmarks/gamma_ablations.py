"""What each part of the design is worth, and the paper's Table 5, from short equal trainings."""

from typing import Any

import numpy as np

import gamma_protocol as protocol
from doc_tables import data_folder
from gamma_protocol import PAPER, at, kl_mse
from pulsegate.designs import Design
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.metrics import mse

BUDGET = {"frames": 1000, "steps": 2000}
ALONE = "network"  # its own spectrum, without the analyser's
TABLE5_SOURCES = ("Cr-51", "Er-169", "I-125")
TABLE5_RATES = (0.055, 0.135, 0.255)


def raw_view(energy_bins: int, duration_bins: int) -> dict[str, Any]:
    view = {"name": "raw", "min_duration": 4, "duration_bins": duration_bins}
    return {"energy_bins": energy_bins, "views": [view]}


# A folder's name, the table's words, and the keys that differ from the built-in design.
VARIANTS: list[tuple[str, str, dict[str, Any]]] = [
    ("whole", "Three views, gates and embedding", {}),
    ("no-short", "No `short` view", {"views": Config(instrument="gamma").views[::2]}),
    ("no-gates", "No attention gates", {"network": {"attention": False}}),
    ("no-embedding", "No rate embedding", {"network": {"rate_embedding": False}}),
    ("1024x32", "Raw view alone, 1024 x 32", raw_view(1024, 32)),
    ("2048x64", "Raw view alone, 2048 x 64 as in the paper", raw_view(2048, 64)),
]


def main() -> None:
    data = data_folder()
    ablations, table5 = [], []
    for name, words, keys in VARIANTS:
        design = Design(name, Config(instrument="gamma", **keys))
        library = data / protocol.LIBRARY
        design = protocol.trained(f"gamma-{name}", design, library=library, **BUDGET)
        results = protocol.trials(design, protocol.table3_spectra(data, design.config), PAPER, 1)
        unseen = protocol.paper_spectra(data / "spectra/opengamma/unseen")
        new = protocol.trials(design, unseen, PAPER, 1)
        ablations.append(
            {
                "Design": words,
                "Table 3": kl_mse(results, ALONE),
                "Median MSE": f"{np.median(protocol.cells(results, mse, ALONE)):.2f}",
                "At 0.295": kl_mse(at(results, 0.295), ALONE),
                "Unseen": kl_mse(new, ALONE),
            }
        )
        if "energy_bins" in keys or name == "whole":
            single = [trial for trial in results if trial.source in TABLE5_SOURCES]
            table5.append(
                {"Design": words} | {str(r): kl_mse(at(single, r), ALONE) for r in TABLE5_RATES}
            )
    for row in (*ablations, *table5):
        print(row)


if __name__ == "__main__":
    main()
