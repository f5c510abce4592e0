import pytest
from wslcuda.target.nvidia import driver_choice, driver_state

from tests.evidence import host, machine
from wslcuda.components import driver
from wslcuda.machine import model
from wslcuda.runner import module_python
from wslcuda.settings import sources
from wslcuda.solve.pins.gather import gather_constraints
from wslcuda.target import Problem

K80, GTX_1060, RTX_3080, RTX_5090 = "0x102d", "0x1c03", "0x2206", "0x2b85"


def wanted(cards, **settings):
    request = sources.gather({"install_driver": True, **settings})
    bare = model.apply_overrides(machine(wsl=None, gpus=[], pci_ids=cards), request)
    found = driver.build_options(
        request, gather_constraints(request, bare), driver.add_pci_gpus(bare)
    )
    return found["oldest"], found["newest"], found["flavour"]


@pytest.mark.parametrize(
    ("cards", "settings", "expected"),
    [
        ([K80], {}, (390, 470, "proprietary")),
        ([GTX_1060, RTX_3080], {}, (455, 580, "proprietary")),
        ([RTX_3080], {"cuda": "13.0"}, (580, None, "auto")),
        ([RTX_3080], {"install_driver": "535"}, (535, 535, "auto")),
        ([RTX_5090, RTX_3080], {}, (570, None, "open")),
        (["0xffff"], {"gpu": "sm_120"}, (570, None, "open")),
    ],
)
def test_the_branch_and_the_module_suit_every_card(cards, settings, expected):
    assert wanted(cards, **settings) == expected


@pytest.mark.parametrize(
    ("cards", "settings", "code"),
    [
        ([GTX_1060, RTX_5090], {}, "mixed-gpus"),
        ([RTX_5090], {"install_driver": 535}, "no-such-driver"),
        ([], {}, "no-gpu"),
        (["0xffff"], {}, "unknown-gpu"),
    ],
)
def test_refusals(cards, settings, code):
    with pytest.raises(Problem) as caught:
        wanted(cards, **settings)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        ({"nvidia-dkms-580-server-open": "580.95.05-0ubuntu1"}, ("580.95.05", "open")),
        ({"nvidia-tesla-470-kernel-dkms": "470.256.02-1~deb12u1"}, ("470.256.02", "proprietary")),
        (
            {"linux-modules-nvidia-570-generic": "6.8.0-60", "libnvidia-compute-570": "570.86-1"},
            ("570.86", "proprietary"),
        ),
        ({"nvidia-fs-dkms": "2.25-1", "libnvidia-compute-570": "570.86-1"}, None),
    ],
)
def test_which_driver_is_installed(packages, expected):
    assert driver_state.find_installed({"dpkg": {"installed": packages}}) == expected


def test_under_secure_boot_only_ubuntus_signed_modules_are_tried():
    evidence = host(packages=["linux-image-generic-hwe-24.04", "linux-image-5.15"])
    recipes = list(driver_choice.list_package_sets(580, "open", evidence, needs_signed=True))
    assert recipes[0][1] == [
        "linux-modules-nvidia-580-server-open-5.15",
        "linux-modules-nvidia-580-server-open-generic-hwe-24.04",
        "nvidia-headless-no-dkms-580-server-open",
        "nvidia-utils-580-server",
    ]
    assert all(names[0].startswith("linux-modules-") for _, names in recipes)


def test_a_python_too_old_for_ansible_gets_the_remedy():
    focal, own = machine(distro="ubuntu:20.04"), ("/usr/bin/python3", "3.8")
    assert module_python.choose(own, focal, "2.19.15", None) == "/usr/bin/python3"
    assert module_python.choose(own, focal, "2.22.0", "/ours") == "/ours"
    with pytest.raises(Problem) as caught:
        module_python.choose(own, focal, "2.22.0", None)
    assert "Install python3.9" in caught.value.hint
    assert "wslcuda with Python 3.11" in caught.value.hint
