"""What the purge removes or refuses to remove, as real apt sees made-up packages."""

import pytest
from wslcuda.target.apt import apt_sources, dpkg
from wslcuda.target.nvidia import conflicts, purge

from tests.evidence import host
from tests.target.apt_root import AptRoot, hold, needs_apt, package
from wslcuda.target import Problem

pytestmark = needs_apt

LIBRARY = package("libnvidia-compute-535")
DRIVER = package("nvidia-driver-535", "libnvidia-compute-535")
OLD_NVCC = package("cuda-nvcc-11-7")
OLD_TOOLKIT = package("cuda-toolkit-11-7", "cuda-nvcc-11-7")
KEPT_NVCC = package("cuda-nvcc-12-4")
WSL, NATIVE = 2, None


@pytest.fixture
def set_up(tmp_path, monkeypatch):
    return lambda installed, **more: AptRoot(tmp_path, monkeypatch, installed, **more)


def run_purge(wsl=WSL, mode="conflicts", approved=None, check=True):
    """Purge for CUDA 12.4."""
    facts = host(wsl=wsl) | {"dpkg": dpkg.observe(), "sources": apt_sources.observe()}
    return purge.converge(facts, conflicts.find(facts, mode, ["12.4"], None), approved, check)


REMOVALS = {
    "a Linux driver under WSL": (
        [DRIVER, LIBRARY, KEPT_NVCC],
        WSL,
        "conflicts",
        ["libnvidia-compute-535", "nvidia-driver-535"],
    ),
    "no driver outside WSL": ([DRIVER, LIBRARY], NATIVE, "all", []),
    "nothing with --purge none": ([DRIVER, LIBRARY, OLD_NVCC], WSL, "none", []),
    "no other toolkit by default": ([OLD_TOOLKIT, OLD_NVCC], WSL, "conflicts", []),
    "other toolkits with --purge all": (
        [OLD_TOOLKIT, OLD_NVCC, KEPT_NVCC],
        NATIVE,
        "all",
        ["cuda-nvcc-11-7", "cuda-toolkit-11-7"],
    ),
    "what depends on a conflict, however indirectly": (
        [LIBRARY, package("miner", "libnvidia-compute-535"), package("miner-gui", "miner")],
        WSL,
        "conflicts",
        ["libnvidia-compute-535", "miner", "miner-gui"],
    ),
    "not what has an installed alternative": (
        [LIBRARY, package("pocl"), package("blender", "libnvidia-compute-535 | pocl")],
        WSL,
        "conflicts",
        ["libnvidia-compute-535"],
    ),
    "not what only recommends a conflict": (
        [LIBRARY, package("ffmpeg", Recommends="libnvidia-compute-535")],
        WSL,
        "conflicts",
        ["libnvidia-compute-535"],
    ),
    "not the container toolkit": (
        [LIBRARY, package("nvidia-container-toolkit"), package("libnvidia-container1")],
        WSL,
        "all",
        ["libnvidia-compute-535"],
    ),
    "a driver that is known by its source alone": (
        [package("libnvidia-tesla-470-cuda1", Source="nvidia-graphics-drivers-tesla-470")],
        WSL,
        "conflicts",
        ["libnvidia-tesla-470-cuda1"],
    ),
}


@pytest.mark.parametrize(("installed", "wsl", "mode", "removed"), REMOVALS.values(), ids=REMOVALS)
def test_what_goes(set_up, installed, wsl, mode, removed):
    apt = set_up(installed)
    assert run_purge(wsl, mode)["packages"] == removed
    assert apt.changes == []


REFUSALS = {
    "a held conflict": ([hold(LIBRARY)], {}, "apt-cannot-remove", "Held packages"),
    "a held dependant": (
        [LIBRARY, hold(package("miner", "libnvidia-compute-535"))],
        {},
        "apt-cannot-remove",
        "miner",
    ),
    "an essential dependant": (
        [LIBRARY, package("init", "libnvidia-compute-535", Essential="yes")],
        {},
        "apt-cannot-remove",
        "E:",
    ),
    "a toolkit that the driver depends on": (
        [OLD_NVCC, package("nvidia-driver-535", "cuda-nvcc-11-7")],
        {"wsl": NATIVE, "mode": "all"},
        "purge-takes-driver",
        "nvidia-driver-535",
    ),
    "a dependant that came after the plan": (
        [LIBRARY, package("miner", "libnvidia-compute-535")],
        {"approved": ["libnvidia-compute-535"]},
        "plan-outdated",
        "miner",
    ),
    "anything, after a plan that showed nothing": (
        [LIBRARY],
        {"approved": []},
        "plan-outdated",
        "libnvidia-compute-535",
    ),
}


@pytest.mark.parametrize(("installed", "options", "code", "named"), REFUSALS.values(), ids=REFUSALS)
def test_what_is_refused_before_any_change(set_up, installed, options, code, named):
    apt = set_up(installed)
    with pytest.raises(Problem) as raised:
        run_purge(check=False, **options)
    assert raised.value.code == code
    assert named in " ".join(raised.value.evidence)
    assert apt.changes == []


def test_a_dependant_goes_rather_than_get_another_driver_from_a_source(set_up):
    miner = package("miner", "libnvidia-compute-535 | libnvidia-compute-550")
    set_up([LIBRARY, miner], offered=[package("libnvidia-compute-550")])
    assert run_purge()["packages"] == ["libnvidia-compute-535", "miner"]


def test_sources_that_apt_cannot_read_do_not_stop_a_removal(set_up):
    set_up([LIBRARY]).write("etc/apt/sources.list.d/broken.list", "deb [ nonsense\n")
    assert run_purge()["packages"] == ["libnvidia-compute-535"]


def test_a_dependant_is_removed_and_only_the_conflict_is_purged(set_up, tmp_path):
    settings = tmp_path / "nvidia.conf"
    settings.write_text("mine")
    library = LIBRARY | {"Conffiles": f"\n {settings} {'0' * 32}"}
    apt = set_up([library, package("miner", "libnvidia-compute-535")])
    result = run_purge(approved=["libnvidia-compute-535", "miner"], check=False)
    assert apt.changes == [
        ["remove", "libnvidia-compute-535", "miner"],
        ["purge", "libnvidia-compute-535"],
    ]
    assert (tmp_path / f"{result['saved_in']}{settings}").read_text() == "mine"


def test_a_toolkit_that_loses_its_metapackage_is_kept_from_autoremove(set_up):
    metapackage = package("cuda-12-4", "cuda-nvcc-12-4, libnvidia-compute-535, dkms")
    apt = set_up(
        [metapackage, KEPT_NVCC, LIBRARY, package("dkms")], automatic=["cuda-nvcc-12-4", "dkms"]
    )
    assert run_purge(check=False)["packages"] == ["cuda-12-4", "libnvidia-compute-535"]
    assert apt.automatic == ["dkms"]


RETIRED = "deb https://developer.download.nvidia.com/compute/machine-learning/repos/u/x86_64 /\n"
OTHER = "# mine\ndeb https://example.org/apt stable main\n"


@pytest.mark.parametrize(
    ("path", "text", "left"),
    [
        ("sources.list.d/ml.list", RETIRED, None),
        ("sources.list.d/mixed.list", RETIRED + OTHER, OTHER),
        ("sources.list", RETIRED, ""),
    ],
)
def test_only_a_stale_entry_leaves_its_file_and_the_file_is_saved(set_up, path, text, left):
    file = set_up([]).write("etc/apt/" + path, text)
    result = run_purge(check=False)
    assert (file.read_text() if file.exists() else None) == left
    assert (file.parent / f"{result['saved_in']}{file}").read_text() == text


@pytest.mark.parametrize("what", ["sources", "keys"])
def test_no_step_begins_a_purge_whose_packages_were_not_approved(set_up, monkeypatch, what):
    set_up([LIBRARY, DRIVER])
    facts = host(wsl=WSL) | {"dpkg": dpkg.observe(), "sources": apt_sources.observe()}
    monkeypatch.setattr(purge.system_facts, "observe", lambda: facts)
    options = {"what": what, "mode": "conflicts", "keep": [], "mirror": None, "retired_keys": []}
    with pytest.raises(Problem, match="remove"):
        purge.run_task(options | {"local_installer": False, "approved": []}, True)
