"""Reads OFF 0.3.0 by the rules of the format, apart from the code that writes it."""

import json

import numpy as np


def read_off(path):
    """The header, the projectors, the basis and the records."""
    data = path.read_bytes()
    end = data.index(b"\n}\n") + 3
    header = json.loads(data[:end].decode("ascii"))
    assert (header["FileFormat"], header["FileFormatVersion"]) == ("OFF", "0.3.0")
    matrices = []
    for name in ("Projectors", "Basis"):
        shape = [header["ModelInfo"][name][key] for key in ("Rows", "Cols")]
        matrices.append(np.frombuffer(data, "<f8", np.prod(shape), end).reshape(shape))
        end += matrices[-1].nbytes
    assert matrices[0].shape == matrices[1].shape[::-1]
    assert len(matrices[0]) == header["NumberOfBases"] >= 3
    record = [
        *(("samples", "<i4"), ("presamples", "<i4"), ("frame", "<i8"), ("posix_ns", "<i8")),
        *((name, "<f4") for name in ("pretrigger_mean", "pretrigger_delta", "residual_rms")),
        ("coefficients", "<f4", header["NumberOfBases"]),
    ]
    return header, *matrices, np.frombuffer(data, record, offset=end)
