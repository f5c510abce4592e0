"""Linux outside WSL: borrowed repositories, shared machines, and the driver."""

import re
import shlex

import pytest

from tests.lab import cache, cuda_packages, cuda_repository, hardware, states
from tests.lab.controller import flags
from tests.lab.host import GTX_1060, H100, PASSWORD, RTX_4070, Host
from tests.scenarios.cli import (
    QUICKLY,
    fingerprint,
    items,
    refused,
    results,
    roles,
    settled,
    wslcuda,
)

pytestmark = [pytest.mark.lab, pytest.mark.full]
DRIVER = "--install-driver --no-build-deps"
ALONE = f"--torch none {QUICKLY}"


def upgrades(host):
    return re.findall(
        r"(?m)^(?:Inst|Remv) (\S*(?:nvidia|cuda)\S*)", host.root("apt-get -s dist-upgrade")
    )


def test_cuda_11_7_on_ubuntu_24_04_is_borrowed_and_only_its_toolkit():
    with states.linux.start() as host:
        host.pretend_to_be("ubuntu", "24.04")
        host.withhold("libtinfo5")
        report = wslcuda(host, f"up --yes --cuda 11.7 {QUICKLY}")
        assert items(report, "add source")[0].endswith("/ubuntu2204/x86_64/")
        assert any("borrowed from the ubuntu2204" in warning for warning in report["warnings"])
        assert results(report)["nvcc compiles"] == results(report)["import torch"] == "passed"
        for name in ("cuda-drivers", "nvidia-open", "nvidia-container-toolkit"):
            assert host.attempt(f"apt-get -s install {name}").returncode == 100
        assert wslcuda(host, f"up {QUICKLY}")["steps"] == []

        # The distro's own repository comes beside it, and wins where both have a package.
        assert items(wslcuda(host, f"up --yes --cuda 12.6 {ALONE}"), "remove sources") == []
        assert "/ubuntu2404/" in host.run("apt-get --print-uris download nvidia-container-toolkit")
        for words in (f"--cuda 11.7 {QUICKLY}", f"--cuda 12.6 {ALONE}"):
            assert wslcuda(host, f"plan {words}")["steps"] == []


@pytest.mark.parametrize("origin", ["Debian", "a file"])
def test_a_working_driver_outlasts_up_and_an_upgrade(origin, tmp_path):
    with states.linux.start() as host:
        if origin == "Debian":
            host.apt_install("libcuda1")
        else:
            package = next(cuda_packages.driver("560.35-1"))
            cache.run(
                "podman", "cp", cuda_repository.build_deb(package, tmp_path), f"{host.name}:/d.deb"
            )
            host.root("dpkg --install /d.deb")
        before = host.run("dpkg-query -W libcuda1")
        wslcuda(host, f"up --yes --cuda 12.6 {ALONE}")
        assert (host.run("dpkg-query -W libcuda1"), upgrades(host)) == (before, [])
        host.root("rm /etc/apt/preferences.d/wslcuda-driver")
        assert "libcuda1" in upgrades(host)


def as_ubuntu(host):
    """Give the host Ubuntu's own packages of branch 580."""
    host.pretend_to_be("ubuntu", "24.04")
    source = f"deb [signed-by=/keys/modern.gpg] {host.url}/cuda/ubuntu-archive/ /\n"
    host.write("/etc/apt/sources.list.d/ubuntu.list", source)


def after_upgrade(host):
    host.root("apt-get -qq update; apt-get -qq -y dist-upgrade -o Dir::Etc::sourcelist=/dev/null")
    return set(host.run("dpkg-query -W -f '${Version}\\n' '*nvidia-*-580*'").split())


@pytest.mark.parametrize("has_source", [True, False])
def test_nvidias_driver_stays_nvidias_and_keeps_its_updates(has_source):
    with states.linux.start() as host:
        as_ubuntu(host)
        source = f"deb [signed-by=/keys/sha1.gpg] {host.url}/cuda/ubuntu2404/x86_64/ /\n"
        host.write("/etc/apt/sources.list.d/by-hand.list", source)
        older, newer = cuda_repository.NVIDIAS_580
        host.apt_install(f"libnvidia-compute-580={older} nvidia-dkms-580-open={older}")
        if not has_source:
            host.root("rm /etc/apt/sources.list.d/by-hand.list; apt-get -qq update")
        settled(host, f"up --cuda 12.6 {ALONE}")
        assert after_upgrade(host) == {newer}


@pytest.mark.parametrize("by", ["apt", "wslcuda"])
def test_ubuntus_driver_stays_ubuntus(by):
    with states.linux.start().set_gpu(None) as host:
        as_ubuntu(host)
        hardware.plug_in(host, RTX_4070)
        words = f"up --cuda 12.6 {ALONE}"
        if by == "apt":
            host.apt_install("nvidia-headless-580-open")
        settled(host, words + (" --install-driver 580" if by == "wslcuda" else ""))
        assert after_upgrade(host) == {cuda_repository.UBUNTUS_580}


@pytest.mark.parametrize("has_driver", [False, True])
def test_nvidias_driver_and_the_dkms_that_it_needs_stay_installable(has_driver):
    with states.linux.start() as host:
        if has_driver:
            host.apt_install("libcuda1")
        wslcuda(host, f"up --yes --cuda 12.6 {ALONE}")
        name = "nvidia-kernel-open-dkms" if has_driver else "nvidia-open"
        assert "Inst dkms (1:3.2.1-1" in host.run(f"apt-get -s install {name}")


def test_an_hgx_b200_gets_fabric_manager_and_its_subnet_manager():
    with states.linux.start().set_gpu(None) as host:
        b200 = "620.70, 0x290110DE, NVIDIA B200, 10.0"
        hardware.plug_in(host, b200, *[hardware.B200] * 7, hardware.CONNECTX_7)
        settled(host, f"up --cuda 13.2 --install-driver {ALONE}")
        assert {"nvidia-fabricmanager", "nvlsm", "infiniband-diags"} <= host.packages()
        assert "ib_umad" in host.run("cat /etc/modules-load.d/wslcuda-nvlink.conf")


def test_a_shared_box():
    with states.linux.start().set_gpu(GTX_1060) as host:
        host.require_password()
        host.root(
            "for name in alice bob; do useradd -m -s /bin/bash $name; chmod 700 /home/$name; done"
        )
        admin = {"stdin": PASSWORD}
        wslcuda(host, f"up --yes -K --cuda 12.4 {ALONE}", **admin)
        gift = wslcuda(host, f"up --yes -K --cuda 12.6 --user alice {QUICKLY}", **admin)
        assert gift["stack"]["venv"] == "/home/alice/.venvs/cuda-12.6"
        assert host.root("find /home/alice ! -user alice") == ""

        others = "find /home/alice -printf '%p %T@\\n' | sha256sum"
        before = fingerprint(host), host.root(others)
        own = wslcuda(host, f"up --yes --no-system --no-gpu-check {flags(host)}", user="bob")
        assert (own["stack"]["cuda"], results(own)["nvcc compiles"]) == ("12.4", "passed")
        error = refused(
            host, f"up --yes --cuda 13.2 --gpu sm_86 {ALONE} {flags(host)}", "no-sudo", user="bob"
        )
        # Without torch, there is no environment that --no-system could offer.
        assert ("--rootless" in error["hint"], "--no-system" in error["hint"]) == (True, False)
        refused(host, "plan --user alice", "no-sudo", user="bob")
        assert (fingerprint(host), host.root(others)) == before
        again = wslcuda(host, f"up {QUICKLY} {flags(host)}", user="alice")
        assert (again["stack"], again["steps"]) == (gift["stack"], [])


def test_the_driver_of_a_pascal_box_with_its_refusals_and_no_reboot():
    with states.linux.start().set_gpu(None) as host:
        hardware.plug_in(host, GTX_1060)
        assert "--install-driver" in refused(host, "up --yes", "no-gpu")["hint"]
        refused(host, "up --yes --install-driver 620", "no-such-driver")
        hardware.enable_secure_boot(host)
        refused(host, f"up --yes {DRIVER}", "secure-boot")
        host.root("umount /sys/firmware; echo 9.9 > /etc/lab-kernel")
        refused(host, f"up --yes {DRIVER}", "kernel-headers-missing")
        host.root(f"echo {cuda_packages.KERNEL} > /etc/lab-kernel")

        # What an unversioned install leaves: a driver that has dropped the card.
        wslcuda(host, f"up --yes --cuda 12.6 {ALONE}")
        host.apt_install("nvidia-open libcuda1=620.70-1")
        report = wslcuda(host, f"up --yes {DRIVER}")
        assert items(report, "remove") == ["nvidia-kernel-open-dkms", "nvidia-open"]
        assert items(report, "install")[:2] == ["cuda-drivers", "linux-headers-6.1.0-lab"]
        assert host.run("dpkg-query -W -f '${Version}' libcuda1") == "580.95-1"
        assert "blacklist nouveau" in host.run("cat /etc/modprobe.d/wslcuda-nouveau.conf")
        assert (report["reboot_due"], results(report)["torch on GPU 0"]) == (True, "not-run")
        assert report["stack"]["variant"] == "cu126"
        assert (upgrades(host), host.attempt("cat /var/log/lab-services").stdout) == ([], "")

        again = wslcuda(host, f"up {DRIVER}")
        assert (again["steps"], "A reboot is due" in again["warnings"][-1]) == ([], True)
        refused(host, "up --yes", "reboot-due")

        host.root("mount --bind /bin/false /usr/sbin/shutdown")
        warnings = " ".join(wslcuda(host, f"up --yes {DRIVER} --reboot", 1)["warnings"])
        assert ("A reboot is due" in warnings, "reboots in a minute" in warnings) == (True, False)
        host.root("umount /usr/sbin/shutdown")

        wslcuda(host, f"up --yes {DRIVER} --reboot")
        assert "shutdown -r +1" in host.run("cat /var/log/lab-services")
        unit = host.run("cat /etc/systemd/system/wslcuda-resume.service")
        resume = shlex.join(shlex.split(re.search("(?m)^ExecStart=(.*)", unit)[1]))
        # The stand-in nvidia-smi now lists the GPU, but CUDA finds none.
        resumed = wslcuda(host, "", 1, program=resume)
        assert (roles(resumed), results(resumed)["torch on GPU 0"]) == (["verify"], "failed")

        host.write("/etc/lab-jobs", "4242, python\n")
        assert "driver" not in roles(wslcuda(host, f"plan {DRIVER}"))
        error = refused(host, "up --yes --install-driver 535", "gpu-busy")
        assert error["evidence"] == ["4242, python"]


def test_a_remote_box_with_an_nvswitch_reboots_into_its_driver_and_carries_on():
    with states.wsl_controller.start() as controller, states.linux.start().set_gpu(None) as host:
        hardware.plug_in(host, H100, hardware.NVSWITCH)
        controller.add("box", host)
        refused(controller, "up --yes --install-driver", "linux-driver-inside-wsl")
        words = f"up -H box --yes {DRIVER} --reboot {flags(host)}"
        report = wslcuda(controller, words, 1)
        assert {"nvidia-open", "nvidia-kernel-open-dkms"} <= host.packages()
        services = host.run("cat /var/log/lab-services")
        assert "enable nvidia-fabricmanager" in services
        assert (report["reboot_due"], report["driver"]["version"]) == (False, "620.70")
        # It got as far as the GPU, which the lab lacks.
        assert (report["error"]["code"], results(report)["torch on GPU 0"]) == (
            "verify-failed",
            "failed",
        )
        assert roles(wslcuda(controller, words + " --no-gpu-check")) == ["verify"]
        assert wslcuda(controller, words + " --no-gpu-check")["steps"] == []
        assert (
            services.count("shutdown")
            == host.run("cat /var/log/lab-services").count("shutdown")
            == 1
        )


@pytest.mark.parametrize(
    ("gpu", "branch"), [(GTX_1060, "535"), ("470, 0x102D10DE, K80, 3.7", "470")]
)
def test_debians_real_driver_packages_resolve(gpu, branch):
    with Host.start(wsl=False, gpu=None) as host:
        hardware.plug_in(host, gpu)
        host.root(
            "sed -i 's/non-free$/& non-free-firmware/' /etc/apt/sources.list; apt-get -qq update"
        )
        kernel = re.search(
            r"linux-headers-(\S+)", host.run("apt-cache depends linux-headers-amd64 | tail -n +2")
        )[1]
        host.root(f"echo {kernel} > /etc/lab-kernel")
        words = f"plan --install-driver {branch} --cuda 11.7 --cuda-mirror {host.url}/cuda {ALONE}"
        [step] = [
            step
            for step in wslcuda(host, words)["steps"]
            if (step["role"], step["action"]) == ("driver", "install")
        ]
        assert step["note"].startswith(branch + ".")
        assert re.fullmatch(r"nvidia-(tesla-470-)?kernel-dkms", step["items"][0])
        assert step["items"][-1] == "linux-headers-" + kernel


def test_password_sudo_where_sudo_rs_is_the_default():
    with Host.start(debian=13, wsl=False, key="modern") as host:
        host.apt_install("sudo-rs")
        host.require_password()
        host.root("mv /usr/bin/sudo /usr/bin/classic; ln -s sudo-rs /usr/bin/sudo")
        words = f"up --yes -K --cuda 13.2 {ALONE}"
        # Debian 13's Python gets the newest ansible-core, which knows its prompt.
        assert results(wslcuda(host, words, stdin=PASSWORD))["nvcc compiles"] == "passed"

        old = f"{host.url}/python/downloads.json ~/.cache/wslcuda/run-*/bin/uv"
        host.run(f"UV_PYTHON_DOWNLOADS_JSON_URL={old} --system-certs tool install -p 3.10 /src")
        host.root("rm /etc/apt/preferences.d/wslcuda-driver")
        how = {"program": "~/.local/bin/wslcuda", "stdin": PASSWORD}
        assert "2.17" in wslcuda(host, words, 3, **how)["error"]["message"]
        host.root("mv /usr/bin/classic /usr/bin/sudo.ws")  # As Ubuntu has it.
        assert wslcuda(host, words, **how)["changed"]
