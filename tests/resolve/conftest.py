from pathlib import Path

import pytest

import wslcuda
from tests.resolve import pypi as stand_in
from tests.resolve.pypi import MACHINE


@pytest.fixture(scope="module")
def pypi(tmp_path_factory):
    with stand_in.Server(tmp_path_factory.mktemp("pypi") / "a setup.py ran") as server:
        yield server
        server.shutdown()
    assert not server.trace.exists()


@pytest.fixture
def pick(pypi):
    def run(text=None, name="requirements.txt", **settings):
        if text is not None:
            Path(name).write_text(text.replace("|", "\n"))
            settings["path"] = "."
        return wslcuda.pick(**MACHINE | {"pypi_mirror": pypi.url + "/simple"} | settings)

    return run
