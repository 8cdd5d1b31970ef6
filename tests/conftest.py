import logging
import os
import signal
from pathlib import Path

import pytest

from programs import put_compiler_on_path


def pytest_collection_modifyitems(items):
    """The longest file of `make test-all` goes first, so that no core waits for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_install.py")


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A background job ignores SIGINT, and nohup SIGHUP, so their tests would wait for ever.

    A child process inherits an ignored signal, but not a handler.
    """
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def plain_logging():
    """`cli.main` gives the log a handler of its own, which would hide it from later tests."""
    yield
    log = logging.getLogger("pulsegate")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session", autouse=True)
def compiler_on_path():
    put_compiler_on_path()


@pytest.fixture(scope="session")
def data_folder():
    """The public recordings and spectra, which are not part of the repository."""
    if not os.environ.get("PULSEGATE_DATA"):
        pytest.skip("PULSEGATE_DATA does not name the folder of recordings")
    return Path(os.environ["PULSEGATE_DATA"]).resolve()
