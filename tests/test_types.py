"""mypy sees across the wire, and into the names that it would otherwise take on trust."""

import subprocess
import sys

import pytest

from wslcuda.collection import ROOT

# File, right, and wrong: by fact, role option, remote call, JSON field, setting and error code.
TYPOS = [
    ("components/base", '["interrupted"]', '["interupted"]'),
    ("components/cuda", '.get("held")', '.get("hled")'),
    ("components/addons", '.get("addons", {})', '.get("adons", {})'),
    ("components/cuda", '"private_compiler": ', '"privat_compiler": '),
    ("components/container_toolkit", '"may_stop": ', '"may_stpo": '),
    ("components/driver", "simulate, wanted=", "simulate, wantd="),
    ("components/cudnn", "cudnn.simulate,", "cudnn.simulation,"),
    ("api/remove", "Stack(cuda=", "Stack(cdua="),
    ("solve/joint/idle", "relaxed=relaxed", "relaxd=relaxed"),
    ("components/cuda", "request.cuda_mirror,", "request.cuda_miror,"),
    ("components/container_toolkit", "(restart_docker=", "(restart_dokcer="),
    ("components/apt_work", '"no-such-cuda-toolkit"', '"no-such-cuda-tookit"'),
]


@pytest.mark.full
def test_mypy_rejects_each_typo(tmp_path):
    sources, places = {}, []
    for name, right, wrong in TYPOS:
        path = f"wslcuda/{name}.py"
        source = sources.get(path) or (ROOT / path).read_text()
        places.append((path, source[: source.index(right)].count("\n") + 1, wrong))
        sources[path] = source.replace(right, wrong, 1)
    argv = [sys.executable, "-m", "mypy", "--cache-dir", tmp_path / "cache", "--show-error-end"]
    for number, (path, source) in enumerate(sources.items()):
        (tmp_path / f"{number}.py").write_text(source)
        argv += ["--shadow-file", path, tmp_path / f"{number}.py"]
    output = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    errors = [line.split(":") for line in output.splitlines() if ": error: " in line]
    missed = [
        wrong
        for path, line, wrong in places
        if not any(each[0] == path and int(each[1]) <= line <= int(each[3]) for each in errors)
    ]
    assert missed == [], output
