"""The C++ struct of constants, types and tables that a kernel template is given."""

from collections.abc import Mapping, Sequence

import numpy as np

from pulsegate.errors import PulsegateError

from .kernel import UNSTATED, Word

Member = int | Word | np.ndarray | Sequence[int]

_STORAGE = {"short": 16, "int": 32, "long long": 64}


def config_cpp(struct: str, members: Mapping[str, Member]) -> str:
    roms, lines = [], []
    for name, value in members.items():
        if isinstance(value, Word):
            if value == UNSTATED:
                raise PulsegateError(f"the type {name} is that of a stream which has no word yet")
            lines.append(f"  typedef {value.cpp} {name};\n")
            continue
        numbers = np.asarray(value)
        if np.any(numbers % 1):
            raise PulsegateError(f"the constant {name} must be whole numbers: scale it first")
        if numbers.ndim > 2 or not numbers.size:
            raise PulsegateError(f"the table {name} must have values in one or two dimensions")
        if numbers.ndim:
            rom, word = f"{struct}_{name}_rom", Word.holding(int(numbers.min()), int(numbers.max()))
            roms.append(_rom(rom, word, numbers))
            lines.append(_reader(name, rom, word, numbers.ndim))
        else:
            kind = "int" if abs(int(numbers)) < 2**31 else "long long"
            lines.append(f"  static const {kind} {name} = {int(numbers)};\n")
    return f"{''.join(roms)}struct {struct} {{\n{''.join(lines)}}};\n"


def _rom(rom: str, word: Word, values: np.ndarray) -> str:
    """At file scope, where it needs no guard. Compilers for a CPU are slow on arrays of ap_int."""
    storage = next(c for c, bits in _STORAGE.items() if word.high < 1 << bits - 1)
    extents = "".join(f"[{n}]" for n in values.shape)
    rows = str(values.astype(np.int64).tolist()).replace(" ", "").replace("],", "],\n")
    return (
        f"#ifdef __SYNTHESIS__\nstatic const {word.cpp}\n#else\nstatic const {storage}\n#endif\n"
        f"{rom}{extents} = {rows.translate(str.maketrans('[]', '{}'))};\n"
    )


def _reader(name: str, rom: str, word: Word, dimensions: int) -> str:
    indices = ["row", "lane"][:dimensions]
    lanes = f"#pragma HLS ARRAY_RESHAPE variable={rom} complete dim=2\n" * (dimensions == 2)
    return (
        f"  static {word.cpp} {name}({', '.join(f'unsigned {i}' for i in indices)}) {{\n"
        f"#pragma HLS INLINE\n{lanes}"
        f"    return pg::known<{word.cpp}>({rom}{''.join(f'[{i}]' for i in indices)});\n  }}\n"
    )
