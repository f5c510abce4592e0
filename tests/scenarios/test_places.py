"""`up .` where people work: without sudo, on an image, in a conda project, on a login node."""

import json

import pytest

from tests.lab import conda, redist, states
from tests.lab.controller import flags
from tests.lab.host import HOME, RTX_5090, USER, Host
from tests.lab.states import state
from tests.scenarios import common, extension
from tests.scenarios.cli import items, python, refused, results, roles, settled, wslcuda
from tests.scenarios.test_project import INSIDE, PAPER, VENV, write

pytestmark = pytest.mark.lab

STORE = f"{HOME}/.local/share/wslcuda"
SITE = "/usr/local/lib/python3.11/dist-packages"
PLAIN = {"requirements.txt": "torch==2.6.0\nsix", "main.py": "import six, torch"}
WITH_CONDA = {
    "environment.yml": "dependencies:\n- python=3.11\n- pytorch=2.6.0\n- six\n- pandoc\n",
    "main.py": "import six, torch",
}


@state(states.without_sudo, cuda=redist.folder)
def cloned(host):
    host.put_on_path()
    host.write_settings(host.settings() | {"no_gpu_check": True})
    write(host, PLAIN)


def fill_image(host, version):
    host.root(f"""
        rm -rf {SITE}; {HOME}/.cache/wslcuda/run-*/bin/uv pip install -q --no-cache --no-deps \\
            --target {SITE} --python /usr/bin/python3 --index-url {host.url}/torch/whl/{version}
    """)


def hash_image(host):
    return host.root(
        f"find {SITE} -name __pycache__ -prune -o -type f -exec sha256sum {{}} + | sort"
    )


def locate_torch(host):
    return python(host, "import torch; print(torch.__file__)", VENV).removesuffix(
        "/torch/__init__.py"
    )


def test_a_project_that_compiles_nothing_needs_no_sudo_and_an_images_torch_no_download(start):
    host = start(cloned)
    assert roles(wslcuda(host, "plan .", **INSIDE)) == ["torch", "verify"]
    fill_image(host, "cu124 torch==2.6.0")
    before, report = hash_image(host), settled(host, "up .", **INSIDE)
    assert (items(report, "use"), locate_torch(host)) == (["torch 2.6.0+cu124"], SITE)
    assert "nvcc version" not in results(report)
    assert wslcuda(host, "doctor .", **INSIDE)["environment"]["cuda"] == "12.4"
    host.run(f"{VENV}/bin/pip uninstall -y torch")
    assert hash_image(host) == before
    assert host.attempt(f"test -e /tmp/sudo-calls -o -e {STORE}").returncode == 1


@pytest.mark.full
def test_a_change_in_the_image_is_drift_and_a_pin_or_fresh_gets_its_own_torch(start):
    host = start(cloned)
    write(host, {"requirements.txt": "torch\nsix"})
    fill_image(host, "cu124 torch==2.6.0")
    settled(host, "up .", **INSIDE)
    fill_image(host, "cu126 torch==2.14.0")
    wslcuda(host, "plan . --check", 4, **INSIDE)
    report, before = settled(host, "up .", **INSIDE), hash_image(host)
    assert (report["stack"]["packages"]["torch"], locate_torch(host)) == ("2.14.0+cu126", SITE)
    for words, pin in (("--fresh", "torch"), ("", "torch==2.6.0")):
        write(host, {"requirements.txt": pin + "\nsix"})
        settled(host, "up . " + words, **INSIDE)
        assert locate_torch(host).startswith(VENV)
        wslcuda(host, "undo --yes")
        assert (locate_torch(host), hash_image(host)) == (SITE, before)
    wslcuda(host, "remove . --yes", **INSIDE)
    assert (host.attempt(f"test -e {VENV}").returncode, hash_image(host)) == (1, before)


@pytest.mark.slow
def test_root_builds_an_extension_against_the_real_torch_of_an_image():
    with Host.start(wsl=False, gpu=RTX_5090) as host:
        host.apt_install("python3-pip python3-dev g++")
        host.root("pip install -q --break-system-packages --no-cache-dir torch==2.14.1")
        extension.write_small(host, "small")
        host.root(
            f"mkdir paper; cp -r {HOME}/small paper; echo 'import torch, small' > paper/main.py"
        )
        host.write("/root/paper/requirements.txt", "torch\n./small\n")
        host.write_settings({"torch_mirror": "pypi", "addon_mirror": "none"}, "root")
        before = hash_image(host)
        report = settled(host, "up paper --no-gpu-check", user="root")
        assert items(report, "use") == ["torch 2.14.1"]
        assert results(report)["small has kernels"] == "passed"
        code = "import torch, small; print(torch.__file__, small.answer())"
        assert host.root(f"paper/.venv/bin/python -c '{code}'") == f"{SITE}/torch/__init__.py 1\n"
        assert hash_image(host) == before


@pytest.mark.full
def test_a_conda_project_is_installed_over_ssh(start):
    controller, box = start(states.linux_controller), start(states.wsl)
    controller.add("box", box)
    write(box, WITH_CONDA)
    report = settled(controller, f"up '~/paper' -H box --no-gpu-check {flags(box)}")
    assert "conda_packages" in roles(report)
    assert box.run(f". {VENV}/bin/activate; pandoc --version").startswith("pandoc ")


@pytest.mark.full
def test_triton_gets_a_compiler_and_headers_and_a_first_use_build_the_toolkit(start):
    host = start(cloned)
    write(host, {"model.py": "import torch\nfast = torch.compile(print)"})
    report = settled(host, "up .", **INSIDE)
    assert roles(report) == ["host_compiler", "python_headers", "torch", "verify"]
    host.write(f"{PAPER}/a.c", "#include <Python.h>\n", USER)
    host.run("cd paper; wslcuda run sh -c '$CC -c a.c'")
    write(host, {"ops.py": "from torch.utils.cpp_extension import load"})
    assert "home_toolkit" not in roles(wslcuda(host, "plan . --toolkit never", **INSIDE))
    report = wslcuda(host, "plan .", **INSIDE)
    assert report["steps"][0]["note"].startswith("ops.py, line 1 compiles at first use; from conda")


@pytest.mark.full
def test_a_url_that_turns_out_to_need_nvcc_gets_it(start):
    host = start(cloned)
    setup = (
        "import setuptools, torch\nsetuptools.setup(name='ext', version='1', py_modules=['ext'])"
    )
    for name, text in {"setup.py": setup, "ext.py": "", "kernel.cu": ""}.items():
        host.write(f"/tmp/ext/{name}", text)
    host.root("mkdir /lab/files; tar -C /tmp -czf /lab/files/ext.tar.gz ext")
    write(host, {"requirements.txt": f"torch==2.0.1\next @ {host.url}/files/ext.tar.gz"})
    write(host, {"main.py": "import torch"})
    report = wslcuda(host, "up . --cuda 11.7 --yes --no-verify", **INSIDE)
    assert "a build that turns out to need nvcc" in items(report, "retry")
    assert report["stack"]["cuda_home"] == f"{STORE}/cuda-11.7"
    assert wslcuda(host, "up . --no-verify", **INSIDE)["steps"] == []


@pytest.mark.full
def test_wsls_conflicts_are_purged_and_a_missing_library_is_named_without_sudo(start):
    host = start(common.dirty).put_on_path()
    write(host, PLAIN)
    assert roles(settled(host, "up .", **INSIDE)) == ["purge", "torch", "verify"]
    host = start(cloned)
    write(host, {"requirements.txt": "torch==2.6.0\nsix\nlightgbm"})
    error = refused(host, "up . --yes", "no-sudo", **INSIDE)
    assert "sudo apt-get install libgomp1" in error["hint"]
    host.run("cd paper; " + error["hint"].rpartition("try: ")[2] + " --dry-run")


@pytest.mark.full
def test_a_conda_project_is_installed_locked_and_taken_back_whole(start, tmp_path):
    host = start(cloned)
    host.copy_in(conda.write_channel(tmp_path / "bio", {"hmmer": "3.3.2"}), "/lab/bio", "root")
    listed = "dependencies:\n- python=3.11\n- pytorch=2.6.0\n- six\n- pandoc\n- hmmer={}\n"
    listed += "- x264\n"  # Its version has an epoch, as in 1!164.
    channels = f"channels: [conda-forge, '{host.outside_url}/bio']\n"
    host.run("rm paper/requirements.txt")
    write(host, {"environment.yml": listed.format("3.3.2")})
    assert refused(host, "up . --yes", "no-solution", **INSIDE)["hint"].endswith("--relax")
    write(host, {"environment.yml": channels + listed.format("3.3.2")})
    assert items(wslcuda(host, "plan .", **INSIDE), "use channel") == [host.outside_url + "/bio"]
    refused(host, "up .", "not-confirmed", **INSIDE)
    assert "/bio" not in host.root("cat /var/log/lab-requests")
    settled(host, "up .", **INSIDE)
    ask = "cd paper; wslcuda run sh -c 'hmmer; pandoc --version'"
    assert host.run(ask).startswith("hmmer 3.3.2\npandoc ")
    wslcuda(host, "lock . --yes", **INSIDE)
    lock = json.loads(host.run("cat paper/wslcuda.lock"))
    assert (lock["format"], lock["conda"]["hmmer"]["version"]) == (3, "3.3.2=0")
    wslcuda(host, "undo --yes")
    assert host.attempt(f"ls -d {STORE}/conda-* {VENV}").stdout == ""
    settled(host, "up . --locked", **INSIDE)
    assert host.run(ask).startswith("hmmer 3.3.2\npandoc ")
    host.run("cd paper; wslcuda remove . --yes; wslcuda clean --yes --no-system")
    assert host.attempt(f"ls -d {STORE}/conda-*").stdout == ""


@pytest.mark.full
def test_a_login_node_builds_for_all_of_slurms_cards_and_keeps_its_caches_elsewhere(start):
    host = start(states.linux).put_on_path().set_gpu(None)
    host.write_settings(host.settings())
    write(host, PLAIN | {"requirements.txt": "torch\nsix"})
    assert refused(host, "up . --yes", "no-gpu", **INSIDE)["hint"].endswith("--gpu A100")
    # The lab's torch has no kernels for sm_90.
    host.root(
        "cd /usr/local/bin; sed /hopper/d /src/tests/lab/stand_ins/sinfo > sinfo; chmod +x sinfo"
    )
    inside = {"program": "cd paper; XDG_CACHE_HOME=/tmp/scratch wslcuda"}
    host.run("rm -rf ~/.cache/uv")
    report = settled(host, "up .", **inside)
    assert [gpu["capability"] for gpu in report["gpus"]] == ["8.0", "7.5", "7.0"]
    assert report["stack"]["cuda"] == "12.6"
    assert any(
        f"--gres=gpu:a100:1 wslcuda verify --venv {VENV}" in each for each in report["warnings"]
    )
    shown = host.run("cd paper; script -qec 'stty cols 50; wslcuda plan .' /dev/null")
    assert f"    srun --partition=gpu --gres=gpu:a100:1 /src/run verify --venv {VENV}" in shown
    assert host.attempt("test -d /tmp/scratch/uv -a ! -e ~/.cache/uv").returncode == 0


@pytest.mark.full
def test_a_second_clone_shares_proof_and_bytecode_and_an_edit_stays_in_its_own(start):
    host = start(cloned)
    write(host, {"requirements.txt": "torch==2.6.0\nidna", "main.py": "import idna, torch"})
    first = settled(host, "up .", **INSIDE)
    assert list(first["stack"]["packages"]) == ["torch"]
    host.run("mkdir twin; cp paper/*.* twin")
    assert results(settled(host, "up twin"))["same as a proven environment"] == "passed"
    inside = ".venv/lib/python3.11/site-packages/idna"
    assert len(set(host.run(f"stat -c %i {{paper,twin}}/{inside}/__pycache__/core.*").split())) == 1
    host.run(f"echo 'EDITED = 1' >> twin/{inside}/core.py")
    ask = "import idna.core; print(hasattr(idna.core, 'EDITED'))"
    assert [python(host, ask, venv) for venv in (f"{HOME}/twin/.venv", VENV)] == ["True", "False"]
    host.run("mkdir third; cp paper/*.* third")
    host.set_gpu("596.21, 0x220410DE, NVIDIA GeForce RTX 3090, 8.6")
    assert "import torch" in results(settled(host, "up third"))
    assert python(host, ask, f"{HOME}/third/.venv") == "False"
    write(host, {"sound.py": "def load():\n    import torchaudio"})
    assert items(settled(host, "up .", **INSIDE), "install") == ["torchaudio 2.6.0+cu124"]
    assert "/before/" not in host.run(f"cat {VENV}/wslcuda/manifest.json")
