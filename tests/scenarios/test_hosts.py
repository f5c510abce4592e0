"""Other distros and dirtier hosts, through the CLI."""

import json

import pytest

from tests.lab import debris, signing, states
from tests.lab.cache import CHECKOUT
from tests.lab.host import PASSWORD, Host
from tests.scenarios.cli import QUICKLY, VENV, ansible, items, refused, results, roles, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]


def add_native_repository(host):
    host.root("cp /keys/sha1.gpg /usr/share/keyrings/cuda-archive-keyring.gpg")
    line = (
        "deb [signed-by=/usr/share/keyrings/cuda-archive-keyring.gpg] "
        f"{host.url}/cuda/debian12/x86_64/ /\n"
    )
    host.write(f"{debris.SOURCES}/cuda-debian12-x86_64.list", line)


def autoremovable(host):
    return host.root("apt-get -s autoremove | sed -n 's/^Remv //p' | cut -d' ' -f1").split()


def test_debian_11_whose_python_is_too_old_for_wslcuda_itself():
    with Host.start(debian=11) as host:
        run = f"WSLCUDA_PYTHON_MIRROR={host.url}/python/downloads.json /src/run"
        host.require_password()
        words = "up --yes -K --cuda 11.6 --no-gpu-check --venv '~/{{ env }}'"
        report = wslcuda(host, words, program=run, stdin=PASSWORD)
        assert items(report, "install")[0] == "cuda-11-6"  # liburcu6 is here, so it resolves whole.
        assert (report["stack"]["python"], report["stack"]["packages"]["torch"]) == (
            "3.9",
            "1.13.1+cu116",
        )
        assert wslcuda(host, "up --no-gpu-check", program=run)["steps"] == []
        # The repository's oldest series.
        report = wslcuda(
            host, f"up --yes -K --cuda 11.1 --torch none {QUICKLY}", program=run, stdin=PASSWORD
        )
        assert items(report, "install") == ["cuda-11-1"]
        assert results(report)["nvcc compiles"] == "passed"


def test_debian_13_refuses_a_sha1_key_and_installs_cuda_13():
    with Host.start(debian=13, key="modern") as host:
        old_key = f"--cuda-key {signing.fingerprint('sha1')}"
        error = refused(
            host, f"up --yes --cuda 13.0 --torch none {old_key} {QUICKLY}", "apt-rejects-key"
        )
        assert "--rootless" in error["hint"]
        host.require_password()
        words = "up --yes -K --cuda 13.2 --no-gpu-check --venv '~/{{ env }}'"
        report = wslcuda(host, words, stdin=PASSWORD)
        assert report["stack"]["packages"]["torch"] == "2.15.0+cu132"
        assert "cuda-toolkit-13-2" in host.packages()
        assert not {"cuda-13-2", "cuda-drivers", "libcuda1"} & host.packages()
        assert wslcuda(host, f"up {QUICKLY}")["steps"] == []


def test_a_dirty_host_gets_the_removals_that_the_plan_showed_and_no_more():
    with states.wsl.start() as host:
        debris.scatter(host)
        host.write(f"{debris.SOURCES}/z.list", f"deb {host.url}/cuda/wsl-ubuntu/x86_64/ /\n")
        refused(host, f"up --yes --cuda 11.7 --purge none {QUICKLY}", "apt-sources-broken")
        host.root("echo libcuda1 hold | dpkg --set-selections")
        refused(host, f"up --yes --cuda 11.7 {QUICKLY}", "apt-cannot-remove")
        host.root("echo libcuda1 install | dpkg --set-selections")

        approved = '{"purge_approved": ["libcuda1"]}'
        role = f"localhost -m include_role -a name=wslcuda.gpu.purge -e '{approved}'"
        before = host.packages()
        done = host.attempt(ansible(f"ansible {role}"))
        assert "apt would now remove more than the plan showed" in done.stdout
        assert host.packages() == before

        report = wslcuda(host, f"up --yes --cuda 11.7 {QUICKLY}")
        assert "gpu-monitor" in items(report, "remove dependants")
        assert before - host.packages() == {
            *items(report, "remove"),
            *items(report, "remove dependants"),
        }
        for driver in ("libcuda1", "libnvidia-tesla-470-cuda1", "nvidia-cuda-toolkit"):
            assert host.attempt(f"apt-get -s install {driver}").returncode == 100


def test_the_purge_spares_the_wanted_toolkit_and_purge_all_takes_the_others():
    with states.wsl.start() as host:
        add_native_repository(host)
        host.apt_install("cuda-12-4 cuda-toolkit-12-6 nvidia-container-toolkit")
        report = wslcuda(host, f"up --yes --cuda 12.4 {QUICKLY}")
        assert items(report, "remove") == ["cuda-drivers", "libcuda1", "nvidia-kernel-open-dkms"]
        assert items(report, "remove dependants") == [
            "cuda-12-4",
            "cuda-demo-suite-12-4",
            "cuda-runtime-12-4",
        ]
        assert not [item for item in items(report, "install") if item.startswith("cuda-")]
        assert not [name for name in autoremovable(host) if name.endswith("-12-4")]

        host.root("mkdir -p /usr/local/cuda-10.2/bin; echo mine > /usr/local/cuda-10.2/bin/nvcc")
        wslcuda(host, f"up --yes --purge all {QUICKLY}")
        left = host.packages()
        assert not [name for name in left if "12-6" in name or "12.6" in name]
        assert {
            "cuda-toolkit-12-4",
            "cuda-toolkit-12-config-common",
            "nvidia-container-toolkit",
        } <= left
        assert host.run("ls -d /usr/local/cuda-*.*").split() == ["/usr/local/cuda-12.4"]
        assert host.root("cat /var/backups/wslcuda/*/usr/local/cuda-10.2/bin/nvcc") == "mine\n"
        assert wslcuda(host, f"up --purge all {QUICKLY}")["steps"] == []


def test_outside_wsl_the_driver_and_the_default_toolkit_stay():
    with states.linux.start() as host:
        host.apt_install("libcuda1")
        driver = host.run("dpkg-query -W libcuda1")
        for series in ("12.4", "12.6"):
            report = wslcuda(host, f"up --yes --cuda {series} --torch none {QUICKLY}")
            assert items(report, "remove") == []
        assert host.run("readlink -f /usr/local/cuda") == "/usr/local/cuda-12.4\n"
        wslcuda(host, f"up --yes --cuda 12.6 --torch none --purge all {QUICKLY}")
        assert host.run("readlink -f /usr/local/cuda") == "/usr/local/cuda-12.6\n"
        assert host.run("dpkg-query -W libcuda1") == driver
        assert "libcuda1" not in host.root("apt-get -s dist-upgrade")


def test_the_manuals_examples_run():
    def example(page, language):
        return (
            (CHECKOUT / "docs" / page).read_text().split(f"```{language}\n")[1].partition("```")[0]
        )

    with states.wsl.start() as host:
        wslcuda(host, "status")
        settings = host.settings()
        variables = {
            "cuda_repo_mirror": settings["cuda_mirror"],
            "cuda_repo_key": settings["cuda_key"],
            "torch_index_url": settings["torch_mirror"] + "/cu117",
            "torch_python_mirror": settings["python_mirror"],
            "verify_gpu": False,
        }
        host.write("/tmp/play.yml", example("guides/ansible.md", "yaml"))
        words = f"-i localhost, -c local -e '{json.dumps(variables)}' /tmp/play.yml"
        host.run(ansible(f"ansible-playbook {words}"))
        python = "WSLCUDA_NO_GPU_CHECK=1 ~/.cache/wslcuda/run-*/bin/python -"
        step, packages = host.run(
            python, stdin=example("reference/library.md", "python")
        ).splitlines()
        assert step.startswith("verify check")  # The roles alone left nothing else to do.
        assert "'torch': '2.0.1+cu117'" in packages


def test_root_without_sudo_makes_another_users_environment_from_mirrors_alone():
    with Host.start() as host:
        host.root("dpkg --purge --force-depends ca-certificates")  # The barest distros have none.
        wslcuda(host, "status", user="root")
        # A PyPI of just what is needed; with one odd CA to trust, the real one is out of reach.
        host.root("""
            cp ~/.cache/wslcuda/uv-*/uv /usr/local/bin; uv --system-certs venv --seed /tmp/pip
            /tmp/pip/bin/pip -q download -d /tmp/pypi pip ninja wheel typing-extensions \\
                lit requests 'numpy<2' 'setuptools<70'
            cd /tmp/pypi
            for wheel in *.whl; do
                name=${wheel%%-*}; mkdir ${name//_/-}
                echo "<a href='../$wheel'>$wheel</a>" > ${name//_/-}/index.html
            done
            rm -r /usr/bin/sudo /etc/ssl/certs/*
            cp /usr/share/ca-certificates/mozilla/Izenpe.com.crt /etc/ssl/certs/ca-certificates.crt
        """)
        mirrors = f"--torch-mirror {host.url}/torch/whl --pypi-mirror file:///tmp/pypi"
        words = f"up --yes --cuda 11.7 --no-system --no-gpu-check --user dev {mirrors}"
        report = wslcuda(host, words, user="root")
        assert report["stack"]["venv"] == VENV
        assert (results(report)["import torch"], results(report)["nvcc compiles"]) == (
            "passed",
            "not-run",
        )
        assert host.root("find /home/dev ! -user dev") == ""


def test_with_no_flags_up_installs_what_pick_names_and_then_keeps_it():
    with states.wsl.start() as host:
        picked = json.loads(host.run("/src/run pick --json"))["stack"]
        report = wslcuda(host, f"up --yes {QUICKLY}")
        places = {"venv": report["stack"]["venv"], "cuda_home": "/usr/local/cuda-13.2"}
        assert picked | places == report["stack"]
        assert (picked["cuda"], picked["packages"]["torch"]) == ("13.2", "2.15.0+cu132")
        host.run("rm -r ~/.local/state/wslcuda")
        assert roles(wslcuda(host, f"plan {QUICKLY}")) == ["verify"]
