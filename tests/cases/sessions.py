"""What is recorded: each function takes one lab host through its states, and names the cases."""

import copy

from tests.cases import desktops
from tests.cases.replay import SETTINGS
from tests.lab import conda, containers, cuda_packages, debris, faults, hardware, redist, signing
from tests.lab.host import GTX_1060, H100, HOME, RTX_4070, RTX_5090, Host

UP = "up --yes --json --no-gpu-check --no-build-deps"
LOCK = "lock --json --no-gpu-check --no-build-deps"
VENV = f"{HOME}/.venvs/cuda-11.7"
WHEEL = "torch-1.13.1+cu117-cp310-cp310-linux_x86_64.whl"
INSTALLER = "cuda-repo-wsl-ubuntu-11-6-local_11.6.0-1_amd64.deb"
APT = "DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends"
UNGUARDED_PIP = f"PIP_CONFIG_FILE=/dev/null {VENV}/bin/pip -q"
REQUIREMENTS = """\
torch==1.13.1+cu117  # As in the paper.
torchvision==0.14.1+cu117
six==1.16.0
pywin32; sys_platform == "win32"
"""
UV_LOCK = """\
version = 1

[[package]]
name = "torch"
version = "1.13.1+cu116"
source = { registry = "https://download.pytorch.org/whl/cu116" }
wheels = [{ url = "https://wheels.example/torch-1.13.1%2Bcu116-cp310-cp310-linux_x86_64.whl" }]
"""


def fresh(session):
    """Record on a WSL host that has nothing installed."""
    with Host.start() as host:
        session.attach(host)
        _record_stacks(session)
        _record_mixtures(session)
        _record_inputs(session)
        _record_refusals(session)
        _record_picks(session)


def _record_stacks(session):
    record, derive = session.record, session.derive
    record("no-flags", "up --yes --json")
    derive("plan", "no-flags", "the same replies.", "plan --json")
    derive("plan-check", "no-flags", "the same replies.", "plan --check --json")
    derive("not-confirmed", "no-flags", "the same replies.", "up --json")
    record("cuda-11.7", f"{UP} --cuda 11.7")
    why = "another link, with the same replies."
    derive("over-ssh", "cuda-11.7", why, f"{UP} --cuda 11.7 -H dev@gpu1")
    failure = {"code": "apt-failed", "message": "apt failed", "evidence": ["E: no"], "hint": None}
    outcome = {"failed_role": "cuda_toolkit", "failure": {"problem": failure}}
    derive("role-fails", "cuda-11.7", "the failure is made up.", ansible=[outcome])
    words = f"{UP} --cuda 11.7 -H gpu1 -H gpu2 --serial 1"
    derive("two-hosts", "cuda-11.7", why, words)
    derive("rollout-stops", "role-fails", why, words)
    cases = {
        "torch-none": "--cuda 11.7 --torch none",
        "no-system": "--cuda 11.7 --no-system",
        "nightly": "--cuda 11.6 --nightly",
        "two-toolkits": "--cuda 11.7 --cuda 11.6",
        "cudnn": "--cuda 11.7 --cudnn",
        "local-installer": "--cuda 11.7 --local-installer",
        "libtorch": "--cuda 11.7 --libtorch ~/libtorch",
        "libtorch-and-venv": "--cuda 11.7 --no-system --libtorch ~/libtorch --venv ~/env",
        "pip-without-that-python": (
            "--torch 1.13.1 --no-system --installer pip --packages torch --no-verify"
        ),
        "offline": "--cuda 11.7 --no-system --offline",
    }
    for name, flags in cases.items():
        record(name, f"{UP} {flags}")
    session.host.run(f"cp /lab/cuda/11.6.0/local_installers/{INSTALLER} .")
    record("local-installer-file", f"{UP} --torch none --local-installer {INSTALLER}")
    session.host.withhold("libtinfo5")
    record("without-libtinfo5", f"{UP} --cuda 11.7")
    session.host.root("rm /etc/apt/preferences.d/no-libtinfo5")
    record("status", "status --json")
    record("nothing-to-undo", "undo --yes --json")


def _record_mixtures(session):
    record = session.record
    record("pip", f"{UP} --cuda 11.7 --installer pip --packages torch --no-verify")
    record("no-such-python", f"{UP} --cuda 11.7 --no-system --python 3.9")
    record("python-by-path", f"{UP} --cuda 11.7 --no-system --python /usr/bin/python3")
    record("described-gpu", f"{UP} --cuda 12 --gpu sm_80 --gpu sm_75 --driver 560")
    record("nightly-libtorch", f"{UP} --cuda 13.2 --no-system --nightly --libtorch ~/libtorch")
    record("nothing-asked", f"{UP} --cuda 11.7 --no-system --torch none")
    flags = "--cuda 11.7 --cuda 11.8 --local-installer --cudnn --with six --venv ~/env"
    record("everything", f"{UP} {flags} --libtorch ~/libtorch")
    record("lock", "lock --json --cuda 11.7 --cudnn --build-deps jpeg --with six==1.16.0")
    record("locked", "up --yes --json --locked", ["wslcuda.lock"])
    session.host.run("rm wslcuda.lock")


def _record_inputs(session):
    record, host = session.record, session.host
    session.write("paper/requirements.txt", REQUIREMENTS)
    files = ["paper/requirements.txt"]
    record("requirements", f"{UP} -r requirements.txt", files, "paper")
    record("requirements-against-flag", f"{UP} -r {files[0]} --torch 2.0.1", files)
    record("requirements-against-cuda", f"{UP} -r {files[0]} --cuda 11.6 --no-system", files)
    record("with", f"{UP} --cuda 11.7 --no-system --with six==1.16.0")
    record("with-torch-pin", f"{UP} --no-system --with torchvision==0.14.1")
    record("with-torchdata", f"{UP} --no-system --with torchdata==0.6.1")
    record("with-relax", f"{UP} --cuda 11.7 --no-system --with numpy==2.0.0 --relax")
    record("with-no-solution", f"{UP} --cuda 11.7 --no-system --with 'numpy>=2'")
    other = WHEEL.replace("linux_x86_64", "win_amd64")
    host.run(f"cp /lab/torch/whl/cu117/{WHEEL} .; cp {WHEEL} {other}")
    record("wheel", f"{UP} --wheel {WHEEL}")
    url = f"{host.url}/torch/whl/cu117/{WHEEL.replace('+', '%2B')}"
    record("wheel-url", f"{UP} --no-system --packages torch --wheel {url}")
    record("wheel-for-windows", f"{UP} --wheel {other}")
    record("wheel-for-other-python", f"{UP} --wheel {WHEEL} --python 3.11")
    session.write("project/pyproject.toml", '[project]\nname = "paper"\n')
    session.write("project/uv.lock", UV_LOCK)
    files = ["project/pyproject.toml", "project/uv.lock"]
    record("uv-project", UP, files, "project")
    record("uv-project-with-venv", f"{UP} --no-system --venv ~/env", files, "project")
    record("uv-project-lock", LOCK, files, "project")
    record("project", f"{UP} paper --no-system --as-of 2023-06-01", ["paper/requirements.txt"])
    record("uv-project-by-path", f"{UP} project", files)
    session.write("cloned/wslcuda.yml", "cuda: 11.7\ntorch: 1.13.1\n")
    record("project-settings", f"{UP} --no-system", ["cloned/wslcuda.yml"], "cloned")
    session.write(".config/pip/pip.conf", f"[global]\nindex-url = {host.url}/torch/whl/cu117\n")
    record("own-pip-mirror", f"{UP} --cuda 11.7 --no-system --packages torch")
    host.run("rm -r .config/pip; /src/run doctor --save snapshot.json || true")
    record("snapshot", "plan --json --from snapshot.json --cuda 11.7", ["snapshot.json"])
    case = session.derive(
        "snapshot-without-mirrors",
        "snapshot",
        "no settings file.",
        "plan --json --from snapshot.json --offline",
    )
    case["files"] = {"snapshot.json": case["files"]["snapshot.json"]}


def _record_refusals(session):
    record, host = session.record, session.host
    cases = {
        "no-wheel-for-python": "--cuda 11.7 --python 3.12",
        "no-such-torch": "--cuda 11.7 --torch 2.6.0",
        "no-nightly": "--cuda 11.7 --nightly",
        "no-such-toolkit": "--cuda 12.1 --torch none",
        "no-such-cudnn": "--cuda 11.7 --torch none --cudnn 7",
        "no-such-libtorch": "--cuda 11.7 --no-system --torch 2.0.0 --libtorch ~/libtorch",
        "libtorch-in-a-used-folder": "--cuda 11.7 --no-system --libtorch ~/project",
        "second-toolkit-too-old": "--cuda 11.7 --cuda 10.2",
        "driver-inside-wsl": "--install-driver",
        "no-conda": "--conda paper",
        "no-container-engine": "--cuda 11.7 --docker",
        "wrong-key": f"--cuda 11.7 --cuda-key {signing.fingerprint('bystander')}",
        "installer-hash": f"--local-installer {INSTALLER} --local-installer-sha256 {'0' * 64}",
        "unknown-user": "--user nobody-here",
        "bad-series": "--cuda eleven",
    }
    for name, flags in cases.items():
        record(name, f"{UP} {flags}")
    record("use-missing-toolkit", "use 12.4 --json")
    case = session.derive("index-down", "cuda-11.7", "the index's error is made up.")
    case["index_fault"] = {"status": 401, "reason": "Unauthorized"}
    for name, gpu, flags in (
        ("gpu-too-new", RTX_5090, "--cuda 11.7"),
        ("gpu-too-new-for-wheel", H100, f"--wheel {WHEEL}"),
        ("driver-too-old", RTX_4070.replace("596.21", "516.94"), "--cuda 13.2"),
    ):
        session.show_gpu(gpu)
        record(name, f"{UP} {flags}")
    session.show_gpu(None)
    record("no-gpu", "up --yes --json")
    session.show_gpu(RTX_4070)
    with faults.small_disk(host, "/var/cache", "4k"):
        record("no-space", f"{UP} --cuda 11.7")
    with faults.small_disk(host, "/small", "1m"):
        record("no-space-for-venv", f"{UP} --cuda 11.7 --no-system --venv /small/env")
    with faults.small_disk(host, "/mnt/c", "1m"):
        record("windows-drive-low", f"{UP} --cuda 11.7")
    host.require_password()
    record("no-sudo", f"{UP} --cuda 11.7")
    session.derive("lock-taken", "cuda-11.7", "the reply is made up.")["replies"] = {
        "base.host_lock.take": [
            {"problem": {"code": "already-running", "message": "another wslcuda up is running"}}
        ]
    }
    host.root("echo 4.4.0-19041-Microsoft > /etc/lab-kernel")
    record("wsl1", f"{UP} --cuda 11.7")
    host.root("echo 5.15.167.4-microsoft-standard-WSL2 > /etc/lab-kernel")


def _record_picks(session):
    record = session.record
    record("pick", "pick --json --why")
    record("pick-as-text", "pick --cuda 11.7")
    record("pick-pyproject", "pick --cuda 11.6 --python 3.10 --format pyproject")
    record("pick-snapshot", "pick --json --from snapshot.json", ["snapshot.json"])
    record("pick-refused", "pick --json --cuda 11.7 --gpu 'RTX 5090'")
    for name, flags in (
        ("pick-windows", "--os windows --gpu 'GTX 1060' --driver 580 --python 3.12"),
        ("pick-macos", "--os macos --python 3.12"),
    ):
        words = f"pick --json --offline {flags}"
        session.derive(name, "pick", "a described machine.", words, files={}, facts=[])


def converged(session):
    """Record on a WSL host after a real up, and as it drifts."""
    with Host.start() as host:
        session.attach(host)
        record = session.record
        record("first-up", f"{UP} --cuda 11.7 --torch 1.13.1", for_real=True)
        record("idle", UP)
        words = "plan --check --json --no-gpu-check --no-build-deps"
        session.derive("idle-plan-check", "idle", "the same facts.", words)
        record("unproven-on-gpu", "up --yes --json --no-build-deps")
        record("some-headers", "up --yes --json --no-gpu-check --build-deps jpeg,python")
        record("upgrade", f"{UP} --upgrade --torch any")
        record("other-series", f"{UP} --cuda 11.6")
        record("fewer-packages", f"{UP} --packages torch,torchvision")
        record("with", f"{UP} --with six==1.16.0")
        record("no-system", f"{UP} --no-system --venv ~/second")
        record("status", "status --json")
        record("env", "env --shell sh")
        record("pick", "pick --json")
        record("verify", "verify --json --no-gpu-check")
        record("undo-dry-run", "undo --dry-run --json")
        record("undo", "undo --yes --json")
        _record_locks(session)
        _record_drift(session)
        _record_additions(session)
    desktops.derive_cases(session)


def _record_locks(session):
    record, files = session.record, ["wslcuda.lock"]
    record("lock", LOCK)
    locked = "up --yes --json --no-gpu-check --locked"
    record("locked-idle", locked, files)
    record("locked-new-venv", f"{locked} --venv ~/second", files)
    record("locked-against-flag", f"{locked} --cuda 11.8", files)
    lock = session.read("wslcuda.lock")
    for name, path, value in (
        ("locked-other-distro", "platform version", "11"),
        ("locked-other-toolkit", "toolkit cuda-nvcc-11-7", "11.7.0-1"),
        ("locked-wheel-expired", "wheels torchaudio version", "0.13.9+cu117"),
        ("locked-wrong-hash", "wheels torch sha256", ["0" * 64]),
    ):
        edited = place = copy.deepcopy(lock)
        *parents, last = path.split()
        for key in parents:
            place = place[key]
        place[last] = value
        session.write("wslcuda.lock", edited)
        record(name, f"{locked} --venv ~/second", files)
    session.host.run("rm wslcuda.lock")
    record("locked-without-file", locked)
    record(
        "lock-before-install", "lock --json --no-gpu-check --no-build-deps --cuda 11.6 -o a.lock"
    )
    record("locked-new-toolkit", f"{locked} a.lock", ["a.lock"])


def _record_drift(session):
    record, host = session.record, session.host
    session.show_gpu("596.21, 0x1E8410DE, NVIDIA GeForce RTX 2070, 7.5")
    record("other-gpu", UP)
    session.show_gpu(RTX_4070)
    host.root("""
        rm /etc/profile.d/wslcuda.sh /usr/local/cuda/nvvm/bin/gcc
        rm /etc/apt/preferences.d/cuda-repository-pin-600 /usr/local/cuda/include/cuda_runtime.h
        cd /etc/apt/sources.list.d; cp cuda-wsl-ubuntu-x86_64.list copy.list
    """)
    record("system-drift", UP)
    host.run(f"{UNGUARDED_PIP} uninstall -y torchaudio; rm {VENV}/pip.conf")
    index = f"{host.url}/torch/whl/cu124"
    host.run(f"{UNGUARDED_PIP} install --no-deps --index-url {index} torch==2.6.0")
    record("torch-drift", f"{UP} --no-system")
    host.root(f"{APT} remove cuda-nvcc-11-7; apt-mark hold cuda-nvcc-11-7")
    record("held-package", UP)
    host.root("apt-mark unhold cuda-nvcc-11-7; apt-get -qq download hello; dpkg --unpack hello_*")
    record("dpkg-stays-interrupted", UP)
    record("dpkg-interrupted-lock", LOCK)
    record("dpkg-interrupted-undo", "undo --dry-run --json")
    record("dpkg-repaired", UP, for_real=True)


def _record_additions(session):
    record = session.record
    more = "--cuda 11.7 --cuda 11.6 --cudnn --libtorch ~/libtorch"
    record("additions", f"{UP} {more}", for_real=True)
    record("additions-idle", f"{UP} {more}")
    record("libtorch-present", f"{UP} --libtorch ~/libtorch")
    record("libtorch-named", f"{UP} --cuda 11.7 --torch 2.0.1 --libtorch ~/libtorch")
    _derive_older_libtorch(session)
    record("additions-undo", "undo --yes --json")
    record("use", "use 11.6 --json")
    record("use-dry-run", "use 11.6 --dry-run --json")
    record("use-the-default", "use 11.7 --json")
    record("purge-all", f"{UP} --cuda 11.6 --torch none --purge all")
    record("status-two-toolkits", "status --json")
    record("fails-on-gpu", "up --yes --json --no-build-deps", for_real=True)


def _derive_older_libtorch(session):
    words = f"{UP} --cuda 11.7 --torch 1.13.1 --libtorch ~/libtorch"
    case = session.derive("libtorch-replaced", "libtorch-named", "the size is made up.", words)
    case["replies"] = {
        "envs.libtorch.fetch_size": [{"result": 1 << 30}],
        "base.windows.find_drive": [{"result": None}],
    }


def dirty(session):
    """Record on a WSL host with what the guides leave behind."""
    with Host.start() as host:
        session.attach(host)
        debris.scatter(host)
        host.root("mkdir -p /usr/local/cuda-10.2/bin; echo mine > /usr/local/cuda-10.2/bin/nvcc")
        for purge in ("conflicts", "all", "none"):
            session.record(f"purge-{purge}", f"{UP} --cuda 11.7 --purge {purge}")
        host.run("/src/run doctor --save snapshot.json || true")
        words = "plan --json --from snapshot.json --cuda 11.7"
        session.record("snapshot", words, ["snapshot.json"])
        session.record("doctor", "doctor --json --from snapshot.json", ["snapshot.json"])
        host.root("echo libcuda1 hold | dpkg --set-selections")
        session.record("held-driver", f"{UP} --cuda 11.7")


def native(session):
    """Record on Linux outside WSL: first with a working driver, then with none."""
    with Host.start(wsl=False) as host:
        session.attach(host)
        record = session.record
        record("no-flags", "up --yes --json --no-build-deps")
        record("cudnn-9", f"{UP} --cuda 12.4 --torch none --cudnn")
        record("borrowed", f"{UP} --cuda 11.7")
        host.root("useradd --create-home alice; chmod 700 /home/alice")
        record("for-another-user", f"{UP} --cuda 12.6 --user alice")
        host.root("cp -L /etc/os-release /root")
        host.pretend_to_be("ubuntu", "24.04")
        record("borrowed-on-ubuntu", f"{UP} --cuda 11.7 --cuda 12.6")
        host.pretend_to_be("fedora", "43")
        record("unknown-distro", f"{UP} --cuda 11.7")
        record("unknown-distro-no-system", f"{UP} --cuda 11.7 --no-system")
        _derive_without_apt(session)
        host.root("cp /root/os-release /etc")
        _record_driver(session)


def _derive_without_apt(session):
    case = session.derive("without-apt", "unknown-distro", "the facts are edited to lack apt.")
    case["facts"][0]["system"]["apt"] = False


def _record_driver(session):
    record, host = session.record, session.host
    words = "up --yes --json --no-build-deps --install-driver"
    session.show_gpu(None)
    hardware.plug_in(host, GTX_1060)
    record("no-driver", "up --yes --json")
    record("no-such-driver", f"{words} 620")
    hardware.enable_secure_boot(host)
    record("secure-boot", words)
    host.root("umount /sys/firmware; echo 9.9 > /etc/lab-kernel")
    record("no-kernel-headers", words)
    host.root(f"echo {cuda_packages.KERNEL} > /etc/lab-kernel")
    record("driver", words, for_real=True)
    record("driver-reboot-due", words)
    record("reboot-due", "up --yes --json")
    record("driver-reboot", f"{words} --reboot")
    record("driver-undo", "undo --yes --json")
    host.run("sudo shutdown -r now || true")
    record("driver-after-reboot", words)


def conda_forge(session):
    """Record with conda-forge's real solver, for a user without sudo."""
    with Host.start() as host:
        session.attach(host)
        record = session.record
        host.root("rm /etc/sudoers.d/lab")
        session.write(".condarc", "ssl_verify: /etc/ssl/certs/ca-certificates.crt\n")
        host.run("mkdir -p ~/.local/bin")
        program = f"{HOME}/.local/bin/micromamba"
        host.copy_in(conda.folder("micromamba=2") / "bin/micromamba", program)
        words = "up --yes --json --no-gpu-check --conda paper --cuda 12.6"
        record("new", words)
        record("no-such-build", f"{words} --torch 1.13.1")
        host.run(f"{program} create -qy -p ~/old -c conda-forge python=3.11 six")
        record("existing", "up --yes --json --no-gpu-check --conda ~/old --with six==1.15.0")
        record("env", "env --conda ~/old --shell sh")
        session.show_gpu(RTX_5090)
        record("gpu-too-new", words)


def toolchain(session):
    """Record the toolkit in a home, the private compiler and --slim."""
    with Host.start(cuda=redist.folder()) as host:
        session.attach(host)
        rootless = "up --yes --json --no-gpu-check --rootless --cuda 11.7"
        session.record("rootless", rootless, for_real=True)
        session.record("rootless-idle", "up --json --no-gpu-check")
        session.record("rootless-lock", "lock --json --no-gpu-check")
        session.record("rootless-undo", "undo --yes --json")
    with Host.start() as host:
        session.attach(host)
        session.record("private-compiler", f"{UP} --cuda 11.1 --torch none --slim")


def upkeep(session):
    """Record what mends a host and what gives its disk back."""
    with Host.start() as host:
        session.attach(host)
        record = session.record
        host.run(f"/src/run {UP} --cuda 11.7; /src/run {UP} --with six==1.16.0")
        host.run(f"echo mine > {VENV}/notes.txt")
        record("remove-environment", f"remove {VENV} --yes --json")
        record("remove-not-confirmed", f"remove {VENV} --json")
        record("remove-toolkit-in-use", "remove 11.7 --yes --json")
        record("remove-strangers-folder", "remove /src --yes --json")
        record("clean", "clean --yes --json")
        record("clean-last-too", "clean --yes --json --last-too --no-system")
        record("bundle-gpu-too-new", "bundle -o stack.tar --json --cuda 11.7 --gpu sm_120")
        record("bundle-over-a-file", f"bundle -o {SETTINGS} --json")
        host.root("cd /etc/apt/sources.list.d; cp cuda-wsl-ubuntu-x86_64.list copy.list")
        record("fix-not-confirmed", "doctor --fix --json --no-gpu-check")
        record("fix", "doctor --fix --yes --json --no-gpu-check", for_real=True)
        host.run(f"/src/run remove {VENV} --yes")
        record("remove-toolkit", "remove 11.7 --yes --json")
    with Host.start() as host:
        containers.install_engines(host)
        session.attach(host)
        _record_docker(session)


def _record_docker(session):
    record, host = session.record, session.host
    host.copy_in(containers.folder(), "/lab/containers", "root")
    words = f"{UP} --cuda 11.7 --torch none --docker --container-mirror {host.url}/containers"
    host.root("usermod -aG docker dev")
    record("docker", words)
    host.root(containers.START_SLEEPER)
    record("docker-under-containers", words)
    record("docker-restarted", f"{words} --restart-docker")


SESSIONS = {
    "fresh": fresh,
    "converged": converged,
    "dirty": dirty,
    "native": native,
    "conda": conda_forge,
    "toolchain": toolchain,
    "upkeep": upkeep,
}
