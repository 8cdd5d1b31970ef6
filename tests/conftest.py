import os
from pathlib import Path

import pytest

from pulsegate.tools.toolchain import put_compiler_on_path


@pytest.fixture(scope="session", autouse=True)
def compiler_on_path():
    put_compiler_on_path()


@pytest.fixture(scope="session")
def data_folder():
    """The public recordings and spectra, which are not part of the repository."""
    if not os.environ.get("PULSEGATE_DATA"):
        pytest.skip("PULSEGATE_DATA does not name the folder of recordings")
    return Path(os.environ["PULSEGATE_DATA"]).resolve()
