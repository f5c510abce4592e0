"""mypy sees across the wire: each of these slips is an error."""

import subprocess
import sys

import pytest

from wslcuda.collection import ROOT

# File, right, wrong, and what mypy says.
TYPOS = [
    ("cudnn", "link.call(cudnn.simulate,", "link.call(cudnn.simulation,", '"simulation"'),
    ("driver", "driver.simulate, wanted=", "driver.simulate, wantd=", '"wantd"'),
    ("cuda", 'install["disk_bytes"])\n    if', 'install["disk_byts"])\n    if', '"disk_byts"'),
    ("libtorch", "libtorch.fetch_size", "libtorch.fetch_sise", '"fetch_sise"'),
    ("venv", '"index_url": stack.index_url', '"index_uri": stack.index_url', '"index_uri"'),
    ("conda", "return link.call(conda.simulate,", "return link.call(conda.find,", "return-value"),
]


@pytest.mark.full
def test_mypy_rejects_a_wrong_name_argument_key_or_result(tmp_path):
    shadows = []
    for name, right, wrong, _ in TYPOS:
        path = f"wslcuda/components/{name}.py"
        source = (ROOT / path).read_text()
        assert right in source
        (tmp_path / name).write_text(source.replace(right, wrong))
        shadows += ["--shadow-file", path, tmp_path / name]
    argv = [sys.executable, "-m", "mypy", "--cache-dir", tmp_path / "cache", *shadows]
    output = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    for name, _, _, complaint in TYPOS:
        lines = [line for line in output.splitlines() if f"components/{name}.py" in line]
        assert complaint in "".join(lines), output
