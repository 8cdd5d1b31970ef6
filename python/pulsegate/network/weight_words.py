"""The words in which a network's weights are loaded, as hls/layers/weights.hpp takes them."""

from collections.abc import Mapping

import numpy as np

from pulsegate.firmware.loading import LOAD_WORD

from .graph import Graph, Stage


def weight_rows(stage: Stage) -> np.ndarray:
    """A `dot` has one weight in each."""
    return stage.tables["weight"].reshape(len(stage.tables["weight"]), -1)


def weights_in_a_word(stage: Stage) -> int:
    return min(LOAD_WORD.bits // stage.weight_word.bits, weight_rows(stage).shape[1])


def weight_words(
    network: Graph, others: Mapping[str, tuple[np.ndarray, np.ndarray | None]] = {}
) -> np.ndarray:
    """`others` holds real kernels and biases, already rounded, to take these layers' places."""
    words = []
    for stage in network.stages:
        if not (ram := stage.loadable):
            continue
        weight, bias = weight_rows(stage), stage.tables["bias"]
        if stage.layer in others:
            kernel, real_bias = others[stage.layer]
            weight = np.rint(kernel * 2.0**ram.weight_fraction).astype(np.int64)
            bias = bias if real_bias is None else np.rint(real_bias * 2.0**ram.bias_fraction)
        words.append(packed(weight, ram.weight.bits, weights_in_a_word(stage)))
        words += [bias.astype(np.int64)] * bool(ram.bias)
    return np.concatenate(words)


def packed(codes: np.ndarray, bits: int, each: int) -> np.ndarray:
    """Every row's first `each` codes as one word, then every row's next ones."""
    padded = np.zeros((len(codes), -(-codes.shape[1] // each), each), np.int64)
    padded.reshape(len(codes), -1)[:, : codes.shape[1]] = codes & (1 << bits) - 1
    return (padded << bits * np.arange(each)).sum(2).T.ravel()
