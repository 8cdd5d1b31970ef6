"""The TES steps of `migrate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.keys import Keys

_DENSE_DEFAULTS = {
    "width": 32,
    "latent": 8,
    "output": "linear",
    "weight_bits": 18,
    "activation_bits": 18,
}
# Format 2's matrices in weights.npy: rows, columns, bits and fraction. A row fills whole words.
_MATRICES = ((64, 5, 18, 15), (16, 1, 21, 0), (17, 66, 21, 18), (64, 56, 8, 0), (12, 56, 8, 0))
_LOAD_WORDS = 1054
_KEPT_FILTERS = np.r_[:10, np.rint(np.linspace(10, 55, 30)).astype(int)]  # of 46 for second pulses


def name_model(keys: Keys) -> None:
    """`blocks` stood for the default model, or for `dense` if one of its keys was changed."""
    model, score = keys.get("model", {}), keys.get("score", {})
    if not (isinstance(model, dict) and isinstance(score, dict)):
        return
    if model.get("kind") == "blocks":
        del model["kind"]
    changed = any(model.get(key, default) != default for key, default in _DENSE_DEFAULTS.items())
    if changed or score.get("kind") == "paper":
        keys["model"] = {"kind": "dense"} | model


def block_weights(folder: Path, learned: Mapping[str, Any]) -> dict[str, Any]:
    """Today's filters, and a linear `decoder` in the VAE's place. Sizes that were out of range
    become those that are not judged."""
    encoder, [constants], decoder, matched, gains = _matrices(folder / "weights.npy")
    middle, heights = int(constants[0]), (constants[12:14] / 4).clip(0)
    known, edges = np.rint(2**16 * heights / (heights + middle)), constants[1:12]
    borders = np.sort(np.r_[edges, known])
    starts = np.r_[0, borders]
    # Today's training allows twice the noise that these tests find: about half of `flat_span`.
    ripple_gain = learned["threshold"] / max(learned["flat_span_codes"] / 2, 2) / 128
    every_gain = (16 + np.arange(256) % 16) * 2.0 ** (-9 - np.arange(256) // 16)
    return {
        "measures": encoder[[0, 1, 2, 4, *[3] * 8]].T,
        "offsets": np.zeros(12),
        "middle_size": middle,
        "decoder": decoder[:64].T,
        "timing": decoder[64:].T,
        "matched": matched[_KEPT_FILTERS].T,
        "edges": borders / 2**16,
        "judged": (known[0] <= starts) & (starts < known[1]),
        "gains": gains[_KEPT_FILTERS].T[np.searchsorted(edges, starts, "right")].astype(int) % 256,
        "ripple": 2.0**-7,
        "ripple_gain": int(np.abs(np.log(every_gain / ripple_gain)).argmin()),
    }


def _matrices(file: Path) -> list[np.ndarray]:
    """Each as columns x rows."""
    try:
        pieces = np.lib.format.open_memmap(file, "r")
        if pieces.dtype != np.uint16 or pieces.shape != (4 * _LOAD_WORDS,):
            raise ValueError(f"it does not hold {4 * _LOAD_WORDS} words of 16 bits")
        # Both of Fletcher's sums start at the layout's identity, so one checks the other.
        sums, (first, second) = np.cumsum(pieces[:-4], dtype=int), pieces[-4:].view("<u4").tolist()
        if (int(sums[:-1].sum()) + len(sums) * (first - int(sums[-1])) - second) % 2**32:
            raise ValueError("its checksum is wrong")
    except (OSError, ValueError) as error:
        raise PulsegateError(f"{file} is not what `train` wrote: {error}") from error
    words, matrices = np.array(pieces).view("<i8"), []
    for rows, columns, bits, fraction in _MATRICES:
        each = 64 // bits if columns > 1 else 1
        own, words = np.split(words, [rows * -(-columns // each)])
        codes = own[:, None] >> bits * np.arange(each) << 64 - bits >> 64 - bits
        matrices.append(codes.reshape(rows, -1)[:, :columns].T / 2**fraction)
    return matrices
