"""A conda spec, once translated, admits the versions that conda's own parsers admit."""

import json
import random
import subprocess

import pytest
import rattler

from tests.inputs.test_project_files import read, texts
from tests.lab import conda
from wslcuda.inputs import specs

VERSIONS = [f"{major}.{minor}.{patch}" for major in "12" for minor in "01234" for patch in "012"]
ASK_CONDA = """
import json, sys
from conda.models.match_spec import MatchSpec
specs, versions = json.load(sys.stdin)
matchers = [MatchSpec(spec).version for spec in specs]
json.dump([[v for v in versions if not each or each.match(v)] for each in matchers], sys.stdout)
"""


def list_specs():
    choose = random.Random(26).choice

    def version():
        return choose(VERSIONS)[: choose([3, 3, 5])]

    def clause():
        low, high = sorted([version(), version()])
        series = version()[:3]
        return choose(
            [f"{series}.*", f"=={low}", f">={low}", f"<{high}", f">={low},<{high}", f"!={low}"]
        )

    for _ in range(150):
        spelled = choose(
            [
                f"={version()}",
                f"=={version()}",
                f"={version()}=py310_0",
                f" {version()} py*",
                f" {clause()}",
                f">={version()[:3]}.*",
                f" ~={version()}",
                f"[version='{clause()}']",
                f" {clause()}|{clause()}",
                f"={version()[:3]}.*|{version()[:3]}.*",
                "[build=py*]",
            ]
        )
        yield choose(["", "conda-forge::", "conda-forge/label/x::"]) + "numpy" + spelled


def require_agreement(spec, theirs):
    [line] = read({"e.yml": f'dependencies: ["{spec}"]'}, requirement="e.yml").lines
    ours = [each for each in VERSIONS if specs.is_met_by(line, {"numpy": each})]
    if "|" in spec:  # pip cannot spell every gap, and then the newest versions are kept.
        assert set(ours) <= set(theirs), spec
        assert ours[-1:] == theirs[-1:], spec
    else:
        assert ours == theirs, spec


def test_rattler_admits_the_same_versions():
    for spec in list_specs():
        wanted = rattler.VersionSpec(rattler.MatchSpec(spec).version or "*")
        require_agreement(spec, [v for v in VERSIONS if wanted.matches(rattler.Version(v))])


@pytest.mark.full
def test_conda_admits_the_same_versions():
    listed = list(list_specs())
    argv = [conda.folder("conda=25.11") / "bin/python", "-c", ASK_CONDA]
    answers = json.loads(
        subprocess.check_output(argv, input=json.dumps([listed, VERSIONS]).encode())
    )
    for spec, theirs in zip(listed, answers, strict=True):
        require_agreement(spec, theirs)


@pytest.mark.parametrize(
    ("spec", "lines"),
    [
        ("numpy=1.24|1.25", ["numpy>=1.24,<=1.25"]),
        ("pillow >=9,<10|>=10.2,<10.3", ["pillow>=9,<10.3,!=10.0.*,!=10.1.*"]),
        ("opencv==4.5.5", ["opencv-python==4.5.5.*"]),
        ("msgpack-python", ["msgpack"]),
        ("cuda-python", ["cuda-python"]),
        ("pywinpty=2.0.10", ["pywinpty==2.0.10.* ; sys_platform == 'win32'"]),
        ("m2w64-gcc-libs=5.3.0=7", []),
    ],
)
def test_a_spec_is_spelled_for_pip(spec, lines):
    declared = read({"e.yml": f"dependencies:\n- {spec}"}, requirement="e.yml")
    assert (texts(declared.lines), declared.only_in_conda) == (lines, [])


@pytest.mark.parametrize("name", ["htop", "tree", "jq", "graphviz", "never-heard-of"])
def test_a_name_that_the_table_lacks_is_never_looked_up_on_pypi(name):
    assert read({"e.yml": f"dependencies: [{name}]"}, requirement="e.yml").lines == []


def test_a_channels_label_names_the_cuda_and_an_alias_is_followed():
    text = "x: &cuda nvidia/label/cuda-11.8.0::cuda-toolkit\ndependencies: [*cuda, six]"
    assert read({"e.yml": text}, requirement="e.yml").torch_index.series == "11.8"
