"""Channels' tasks on joblib's workers: this machine's processes, or a Dask cluster's."""

import io
import logging
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, redirect_stderr
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import joblib
from tqdm import tqdm

from pulsegate.errors import PulsegateError
from pulsegate.files.reports.page import plain

from .tasks import Task, failure

Call = Callable[[str, Path, Path], Mapping[str, Any] | None]  # design, file, result

log = logging.getLogger("pulsegate")

_RUNNING = failure("its process died: out of memory, or a crash")
# Keras, hls4ml and matplotlib keep global state, and a Dask worker's threads share a process.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10)
    except ImportError as error:
        raise PulsegateError("a cluster needs Dask: pip install 'pulsegate[dask]'") from error
    except (OSError, ValueError) as error:
        raise PulsegateError(f"no Dask scheduler at {scheduler}: {error}") from error
    with client, joblib.parallel_config(backend="dask"):
        yield


def work_through(call: Call, tasks: list[Task], jobs: int | None, command: str) -> None:
    for task in tasks:
        task.journal.unlink(missing_ok=True)
    with tqdm(total=len(tasks), desc=command, unit="channel", disable=None) as progress:
        while tasks:
            if not _survives(call, tasks, jobs or -1, progress):
                # A dying process takes the pool with it. Alone, only the guilty channel dies again.
                suspects = [task for task in tasks if task.row() == _RUNNING]
                for task in suspects:
                    _survives(call, [task], 2, progress)
            waiting = [task for task in tasks if not task.row()]
            if len(waiting) == len(tasks):
                raise PulsegateError("the workers stopped before they began a channel")
            tasks = waiting


def _survives(call: Call, tasks: list[Task], jobs: int, progress: tqdm) -> bool:
    """Attempt the tasks. False if a process died."""
    attempts = [partial(_attempt, call, task) for task in tasks]
    if client := getattr(joblib.parallel.get_active_backend()[0], "client", None):
        return _survives_on_dask(client, attempts, progress)
    parallel = joblib.Parallel(
        jobs,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_end_with,
        initargs=(os.getpid(),),
    )
    try:
        with warnings.catch_warnings():
            # joblib takes the import of TensorFlow for a leak, and replaces that worker.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            for _ in parallel(joblib.delayed(attempt)() for attempt in attempts):
                progress.update()
    except BrokenExecutor:
        return False
    return True


def _end_with(parent: int) -> None:
    """A worker would go on writing results after its parent was killed, and then wait for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _survives_on_dask(client: Any, attempts: list[partial[None]], progress: tqdm) -> bool:
    """joblib waits for ever on a task that Dask gave up, so its client is used directly."""
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        log.warning("waiting for the cluster's first worker")
    survived = True
    for future in as_completed([client.submit(attempt, pure=False) for attempt in attempts]):
        try:
            future.result()
            progress.update()
        except KilledWorker:
            survived = False
        except Exception as error:
            raise PulsegateError(
                f"the cluster failed ({error.__cause__ or error}). Its scheduler and workers need "
                "this pulsegate, and the workers this file system"
            ) from error
    return survived


def _attempt(call: Call, task: Task) -> None:
    # joblib gives each worker its share of the cores, in a variable that TensorFlow does not read.
    if "OMP_NUM_THREADS" in os.environ:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", os.environ["OMP_NUM_THREADS"])
    with _ONE_AT_A_TIME, _quietly() as notes:
        task.record(_RUNNING)
        try:
            row = {**plain(call(task.design, task.file, task.result) or {}), "status": "done"}
        except PulsegateError as error:
            row = failure(error)
        except Exception as error:
            row = failure(f"{type(error).__name__}: {error}")
        task.record(row | {"notes": "; ".join(note.getMessage() for note in notes)})


@contextmanager
def _quietly() -> Iterator[list[logging.LogRecord]]:
    """Collect a channel's warnings, and keep its progress bar from the array's."""
    handler = BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    log.addHandler(handler)
    try:
        with redirect_stderr(io.StringIO()):
            yield handler.buffer
    finally:
        log.removeHandler(handler)
