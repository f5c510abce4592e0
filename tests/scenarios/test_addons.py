"""Compiled add-ons, with real torch and real nvcc. The GPU is only described."""

import itertools
import json

import pytest

from tests.lab import states
from tests.lab.host import H100, HOME, RTX_4070, USER
from tests.scenarios import extension
from tests.scenarios.cli import items, refused, results, settled, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.slow]

UP = "up --no-gpu-check --rootless --cuda 13.0 --torch-mirror pypi --packages torch"
STORE = f"{HOME}/.cache/wslcuda/wheels"
_NUMBERS = itertools.count()
KILL = 'p=$(grep -lx cc1plus /proc/[0-9]*/comm | cut -d/ -f3); [ -n "$p" ] && kill -9 $p && break'


@pytest.fixture(scope="module")
def host():
    with states.without_sudo.start() as host:
        settled(host, f"{UP} --torch 2.14.1 --venv ./base")
        yield host


@pytest.fixture
def name(host):
    """Give the test an add-on and an environment of its own, both under this name."""
    name = f"ext{next(_NUMBERS)}"
    extension.write_small(host, name)
    host.set_gpu(RTX_4070)
    yield name
    host.run(f"rm -rf {name} {name}.*")


def up(host, name, words="", status=0):
    return wslcuda(host, f"{UP} --venv ./{name}.venv --yes {words}", status)


def find_note(report, action):
    [step] = [s for s in report["steps"] if s["action"] == action and " from /" in s["items"][0]]
    return step["note"]


def get_detail(report, check):
    return {each["name"]: each["detail"] for each in report["checks"]}[check]


def ask(host, name, venv=None):
    code = f"import torch, {name}; print({name}.answer())"
    return host.run(f"{venv or name}.venv/bin/python -I -c '{code}'").strip()


def test_torch_scatter_builds_from_pypis_source_for_this_gpu_alone(host):
    report = settled(host, f"{UP} --venv ./scatter --with torch-scatter")
    assert items(report, "build") == ["torch-scatter 2.1.2"]
    assert results(report)["torch-scatter fits torch"] == "passed"
    assert get_detail(report, "torch-scatter has kernels") == "for sm_89"
    calls = "/src/plugins/module_utils/checks/addon_calls.py"
    assert "of the reference" in host.run(f"scatter/bin/python -I {calls} torch-scatter cpu")

    host.run("mkdir -p locked; cd locked; /src/run lock --venv ../scatter --with torch-scatter")
    lock = json.loads(host.run("cat locked/wslcuda.lock"))
    assert lock["addons"]["torch-scatter"]["variables"]["TORCH_CUDA_ARCH_LIST"] == "8.9"

    again = settled(host, f"{UP} --venv ./scatter2 --with torch-scatter")
    assert (items(again, "build"), results(again)["import torch-scatter"]) == ([], "passed")


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_folder_is_built_once_and_again_when_it_is_edited(host, name, installer):
    words = f"--with ./{name} --installer {installer}"
    report = up(host, name, words)
    assert get_detail(report, f"{name} has kernels") == "for sm_89"
    assert (results(report)[f"import {name}"], ask(host, name)) == ("passed", "1")
    assert up(host, name, words)["steps"] == []
    assert "build" not in host.run(f"ls {name}").split()

    host.run(f"sed -i 's/ANSWER 1/ANSWER 2/' {name}/binding.cpp")
    assert find_note(up(host, name, words), "build").endswith("what it was built from has changed")
    assert ask(host, name) == "2"


def test_a_second_environment_reuses_the_wheel_and_another_torch_never_does(host, name):
    up(host, name, f"--torch 2.14.1 --with ./{name}")
    second = up(host, name + ".2", f"--torch 2.14.1 --with ./{name} --build never")
    assert find_note(second, "install") == "from an earlier build for this torch"
    assert ask(host, name, name + ".2") == "1"

    moved = up(host, name, "--torch 2.13.0")
    [step] = [step for step in moved["steps"] if step["action"] == "build"]
    assert "it was made for torch 2.14.1" in step["note"]
    assert (results(moved)[f"{name} fits torch"], ask(host, name)) == ("passed", "1")
    assert len(host.run(f"ls {STORE}/*/{name}-*.whl").split()) == 2


def test_another_gpu_is_found_by_doctor_and_built_for_by_up(host, name):
    up(host, name, f"--with ./{name}")
    host.set_gpu(H100)
    findings = wslcuda(host, f"doctor --no-gpu-check --venv ./{name}.venv", 1)["findings"]
    assert "extension-lacks-gpu-kernels" in [finding["code"] for finding in findings]
    assert get_detail(up(host, name), f"{name} has kernels") == "for sm_90"


@pytest.mark.parametrize("spec", ["git+file://{}", "{}/dist/{}-1.tar.gz", "editable"])
def test_a_repository_an_archive_and_an_editable_folder_are_built_too(host, name, spec):
    host.run(f"cd {name}; ../base/bin/python setup.py -q sdist")
    if spec.startswith("git"):
        host.apt_install("git")
        commit = "git -c user.name=a -c user.email=a commit -qm a"
        host.run(f"cd {name}; git init -q; git add .; {commit}")
    line = f"-e ./{name}" if spec == "editable" else spec.format(f"{HOME}/{name}", name)
    host.write(f"{HOME}/{name}.txt", line + "\n", USER)
    report = up(host, name, f"-r {name}.txt")
    assert (get_detail(report, f"{name} has kernels"), ask(host, name)) == ("for sm_89", "1")
    assert up(host, name, f"-r {name}.txt")["steps"] == []


def test_a_failed_build_names_the_first_error_and_changes_nothing(host, name):
    up(host, name, f"--with ./{name}")
    before = host.run(f"{name}.venv/bin/pip freeze")
    host.run(f"echo 'int broken = undeclared;' >> {name}/kernel.cu")
    error = up(host, name, f"--with ./{name} --with six", 1)["error"]
    assert (error["code"], '"undeclared" is undefined' in error["evidence"][0]) == (
        "build-failed",
        True,
    )
    assert "undeclared" in host.run("cat " + error["evidence"][-1].split()[-1])
    assert (host.run(f"{name}.venv/bin/pip freeze"), ask(host, name)) == (before, "1")


def test_a_killed_compiler_is_named_as_want_of_memory(host, name):
    host.run(
        "nohup sh -c 'for _ in $(seq 3000); do " + KILL + "; sleep 0.05; done' >/dev/null 2>&1 &"
    )
    assert up(host, name, f"--with ./{name}", 1)["error"]["code"] == "build-out-of-memory"


def test_nothing_is_built_before_consent_or_against_the_users_word(host, name):
    host.run(f"echo \"open('/tmp/{name}.ran', 'w')\" >> {name}/setup.py")
    words = f"{UP} --venv ./base --with ./{name}"
    assert find_note(wslcuda(host, words.replace("up", "plan", 1)), "build").startswith("for sm_89")
    refused(host, words + " --build never --yes", "no-prebuilt-wheel")
    assert host.attempt(f"test -e /tmp/{name}.ran").returncode == 1


def test_a_prebuilt_wheel_is_installed_locked_and_passed_over_for_another_gpu(host, name):
    """A real extension stands in for detectron2's, under the label that Astral would give it."""
    extension.write_small(host, "detectron2")
    file = "detectron2-1+cu.13.0.torch.2.14-cp311-cp311-linux_x86_64.whl"
    host.run(f"""
        . base/bin/activate
        sed -i 's/version="1"/version="1+cu.13.0.torch.2.14"/' detectron2/setup.py
        pip wheel -q --no-build-isolation -w astral/cu130/detectron2 ./detectron2
        cd astral; test -f cu130/detectron2/{file}
        nohup python -m http.server -b 127.0.0.1 18342 >/dev/null 2>&1 &
    """)
    mirror = "--addon-mirror none --addon-mirror astral=http://127.0.0.1:18342"
    words = f"--torch 2.14.1 --with detectron2 {mirror}"
    report = up(host, name, words)
    assert "prebuilt, from Astral, at 127.0.0.1:18342" in [step["note"] for step in report["steps"]]
    assert results(report)["detectron2 has kernels"] == "passed"
    assert up(host, name, words)["steps"] == []

    host.run(f"/src/run lock --venv ./{name}.venv --with detectron2 {mirror} -o {name}.lock")
    locked = f"up --no-gpu-check --locked {name}.lock --venv ./{name}.locked {mirror}"
    assert results(settled(host, locked))["detectron2 fits torch"] == "passed"

    host.set_gpu(H100)
    error = up(host, name + ".2", words, 1)["error"]
    assert "no kernels for sm_90" in error["evidence"][0]


def test_real_wheels_are_solved_together_and_one_for_another_torch_is_caught(start):
    host, name = start(states.wsl), "serving"
    words = "--with xformers --with bitsandbytes --with vllm --torch-mirror pypi --no-system"
    report = settled(host, f"up --no-gpu-check --venv ./{name}.venv {words}")
    for package in ("xformers", "bitsandbytes", "vllm"):
        assert results(report)[f"{package} fits torch"] == "passed"
        assert results(report)[f"{package} has kernels"] == "passed"

    host.run(f"{name}.venv/bin/pip install -q --no-deps xformers==0.0.29.post3")
    findings = wslcuda(host, f"doctor --no-gpu-check --venv ./{name}.venv", 1)["findings"]
    assert "extension-abi-mismatch" in [finding["code"] for finding in findings]


@pytest.mark.parametrize(
    "change",
    [
        "echo '#define ANSWER 2' > {0}.common/a.h",
        "echo '#define ANSWER 2' > {0}.elsewhere/a.tpp",
        "export STEP=2",
    ],
    ids=["outside", "behind-a-link", "variable"],
)
def test_all_that_a_build_has_read_counts(host, name, change):
    include = f'#include "../{name}.common/a.h"\\n#include "linked/a.tpp"\\n#include "step.h"'
    step = (
        "step = os.environ.get('STEP'); open('step.h', 'w').write('#define ANSWER 2' * bool(step))"
    )
    host.run(f"""
        mkdir {name}.common {name}.elsewhere; touch {name}.common/a.h {name}.elsewhere/a.tpp
        ln -s ../{name}.elsewhere {name}/linked
        sed -i '/#define ANSWER/a {include}' {name}/binding.cpp
        sed -i "1i import os; {step}" {name}/setup.py
    """)
    words = f"{UP} --venv ./{name}.venv --with ./{name}"
    settled(host, words)
    settled(host, words, program=f"{change.format(name)}; /src/run")
    assert ask(host, name) == "2"


def test_an_edit_during_the_build_is_not_taken_for_built_and_always_builds(host, name):
    edit = (
        f"until grep -qx cc1plus /proc/[0-9]*/comm; do sleep 0.05; done; echo 'x = 2' > {name}/a.py"
    )
    host.run(
        f"echo 'x = 1' > {name}/a.py; sed -i 's/setup(/setup(py_modules=[\"a\"], /' {name}/setup.py"
    )
    host.run(f'timeout 600 sh -c "{edit}" >/dev/null 2>&1 &')
    up(host, name, f"--with ./{name}")
    settled(host, f"{UP} --venv ./{name}.venv --with ./{name}")
    assert host.run(f"{name}.venv/bin/python -I -c 'import a; print(a.x)'") == "2\n"
    assert items(up(host, name, f"--with ./{name} --build always"), "build")
