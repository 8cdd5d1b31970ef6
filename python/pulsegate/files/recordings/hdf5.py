"""HDF5, and LEGEND's LH5 on top of it. A channel is a dataset, or some rows of one."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.mapping import map_array
from pulsegate.files.spooling import spool
from pulsegate.files.text import decoded
from pulsegate.files.units import seconds_in, size_in

from .channels import ALL_CHANNELS, channel_axis, choose_channel, choose_rows
from .hdf5_holes import written_rows
from .lh5 import CodedWaveforms, load_filters
from .reading import check_array, take_rows
from .recording import CHUNK_SAMPLES, Recording

SUFFIXES = (".h5", ".hdf5", ".hdf", ".lh5")
_MAGIC = b"\x89HDF\r\n\x1a\n"
_MAX_COMPRESSION = 2000  # beyond gzip's best: such a dataset is mostly unwritten


def recognises(path: Path, head: bytes) -> bool:
    return path.suffix.lower() in SUFFIXES or any(
        head.startswith(_MAGIC, offset) for offset in (0, 512, 1024, 2048)
    )


def read(path: Path, channel: str | None) -> Recording:
    try:
        with _opened(path) as file:
            return _read(path, file, channel)
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise PulsegateError(f"the HDF5 file cannot be read: {error}") from error


def _opened(path: Path) -> Any:
    """With no lock, so that a file being written reads; or as this process already has it open."""
    import h5py

    kinds = h5py.h5f.OBJ_FILE | h5py.h5f.OBJ_GROUP | h5py.h5f.OBJ_DATASET
    for held in filter(None, h5py.h5f.get_obj_ids(types=kinds)):
        other = Path(os.fsdecode(h5py.h5f.get_name(held)))
        if other.exists() and other.samefile(path):
            file = h5py.File(h5py.h5i.get_file_id(held).reopen())
            file.flush()  # samples are mapped from the disk
            return file
    return h5py.File(path, "r", locking=False)


def _read(path: Path, file: Any, wanted: str | None) -> Recording:
    datasets = _waveform_datasets(file)
    # `NAME:N` picks a dataset and a channel within it; with one dataset, either part will do.
    name, _, part = (wanted or "").partition(":")
    if (
        len(datasets) == 1
        and (name.isdigit() or name == ALL_CHANNELS)
        and _has_parts(*datasets.values())
    ):
        name, part = "", name
    name = _choose_dataset(list(datasets), name.strip("/") or None)
    dataset = datasets[name]
    samples, within = _samples(path, dataset, part or None)
    rows, notes = np.arange(len(samples)) if samples.ndim == 2 else None, []
    if len(samples) < dataset.shape[0]:
        notes.append(
            f"only {len(samples)} of its {dataset.shape[0]} rows were written, and are used"
        )
    if (numbers := _column(dataset, "channel")) is not None and dataset.ndim == 2 and not within:
        within, rows = choose_rows(numbers[: len(samples)], part or None)
        samples = take_rows(samples, rows)
    elif part and not within and part != ALL_CHANNELS:
        raise PulsegateError(f"no channel {part} in {name}, which has only one")
    stamps = _column(dataset, "timestamp")
    scale = None if stamps is None else size_in(_unit(stamps), "s")
    times_s = stamps[()].astype(float) * scale if scale else None
    if times_s is not None and rows is not None:
        times_s = times_s[rows]
    return Recording(
        path,
        "LH5" if _is_lh5(dataset) else "HDF5",
        samples,
        _sample_period_s(dataset, rows),
        channel=f"{name}:{within}" if within else name,
        notes=tuple(notes),
        read_timestamps_s=None if times_s is None else times_s.__getitem__,
    )


def _is_lh5(dataset: Any) -> bool:
    return dataset.name.endswith("/values") and "dt" in dataset.parent


def _has_parts(dataset: Any) -> bool:
    return channel_axis(dataset.shape) is not None or _column(dataset, "channel") is not None


def _waveform_datasets(file: Any) -> dict[str, Any]:
    """LH5's waveform tables if there are any, else the arrays of records, else the streams."""
    found: dict[str, Any] = {}
    file.visititems(lambda name, item: found.update({str(name): item}))
    arrays = {
        name: item
        for name, item in found.items()
        if hasattr(item, "dtype")
        and item.dtype.kind in "iuf"
        and getattr(item, "ndim", 0) in (1, 2, 3)
    }
    tables = {name.removesuffix("/values"): item for name, item in arrays.items() if _is_lh5(item)}
    coded = {name: item for name, item in found.items() if name not in arrays and _is_lh5(item)}
    tables |= {name.removesuffix("/values"): CodedWaveforms(item) for name, item in coded.items()}
    longest = max((item.shape[-1] for item in arrays.values() if item.ndim > 1), default=0)
    record_counts = {len(item) for item in arrays.values() if item.ndim > 1 and longest > 3}
    candidates = tables or {
        name: item
        for name, item in arrays.items()
        # A 1-D array with an entry for each record is a column beside them.
        if (item.ndim > 1 or len(item) not in record_counts)
        and name.rpartition("/")[2].lower() not in ("t", "time", "times", "timestamp", "timestamps")
    }
    if not candidates:
        raise PulsegateError("the HDF5 file holds no array of samples")
    return candidates


def _choose_dataset(names: list[str], wanted: str | None) -> str:
    """By its whole name, or by a part that only it has, such as LH5's `ch1084803`."""
    if wanted and wanted not in names:
        wanted = wanted.removesuffix("/values")
        found = [name for name in names if f"/{wanted}/".casefold() in f"/{name}/".casefold()]
        wanted = found[0] if len(found) == 1 else wanted
    return choose_channel(names, wanted)


def _samples(path: Path, dataset: Any, wanted: str | None) -> tuple[np.ndarray, str | None]:
    """What was written of it, and which of its channels that is if it has an axis of them."""
    if isinstance(dataset, CodedWaveforms):
        return dataset.decoded(), None
    check_array(dataset.shape, dataset.dtype)
    load_filters(dataset)
    if (axis := channel_axis(dataset.shape)) is None or (wanted, dataset.ndim) == (ALL_CHANNELS, 2):
        return _mapped(path, dataset, written_rows(dataset, None)), None
    name = choose_channel([str(number) for number in range(dataset.shape[axis])], wanted)
    array = _mapped(path, dataset, written_rows(dataset, (axis, int(name))))
    return np.moveaxis(array, axis, 0)[int(name)], name


def _mapped(path: Path, dataset: Any, rows: int) -> np.ndarray:
    stored, size = dataset.id.get_storage_size(), dataset.nbytes // len(dataset) * rows
    if size > _MAX_COMPRESSION * min(stored, path.stat().st_size) and not dataset.is_virtual:
        raise PulsegateError(
            f"{dataset.name} claims the shape {dataset.shape}, but holds {stored} bytes"
        )
    if (offset := dataset.id.get_offset()) is not None:
        return map_array(path, dataset.dtype, offset, dataset.shape)
    # Whole chunks at a time, so that each is decompressed once.
    chunk = dataset.chunks[0] if dataset.chunks else 1
    batch = chunk * max(1, CHUNK_SAMPLES * len(dataset) // dataset.size // chunk)
    return spool(dataset[start : min(start + batch, rows)] for start in range(0, rows, batch))


def _column(dataset: Any, name: str) -> Any:
    """The dataset of that name with a number for each record, in the table that holds them."""
    table = dataset.parent.parent if _is_lh5(dataset) else dataset.parent
    column = table.get(name, table.get(f"{name}s"))
    fits = dataset.ndim > 1 and getattr(column, "shape", None) == dataset.shape[:1]
    return load_filters(column) if fits and column.dtype.kind in "iuf" else None


def _unit(dataset: Any) -> str:
    unit = dataset.attrs.get("units", "")
    return decoded(unit) if isinstance(unit, bytes) else str(unit)


def _sample_period_s(dataset: Any, rows: np.ndarray | None) -> float | None:
    if not _is_lh5(dataset) or not (scale := seconds_in(_unit(dataset.parent["dt"]))):
        return None
    periods = np.unique(
        load_filters(dataset.parent["dt"])[()][slice(None) if rows is None else rows]
    )
    if len(periods) > 1:
        raise PulsegateError(f"its records differ in `dt`, from {periods[0]:g} to {periods[-1]:g}")
    return float(periods[0]) * scale if len(periods) and periods[0] > 0 else None
