import pytest
from wslcuda.target.nvidia import conflicts, repository

from tests.evidence import host

REPOS = "https://developer.download.nvidia.com/compute/cuda/repos"
WSL = f"{REPOS}/wsl-ubuntu/x86_64"
PARTS = "/etc/apt/sources.list.d"
SIGNED = f"[signed-by={repository.KEYRING}]"
KEYRINGS = {
    repository.KEYRING: [repository.SHA1_KEY],
    "/retired.gpg": list(repository.RETIRED_KEYS),
}

DRIVERS = [
    "libnvidia-compute-535",
    "libnvidia-compute-535-server:i386",
    "nvidia-utils-535",
    "libcuda1",
    "cuda-drivers",
    "cuda-compat-11-7",
    "nvidia-open",
    ("libnvidia-tesla-470-cuda1", "nvidia-graphics-drivers-tesla-470", []),
]
BYSTANDERS = [
    "nvidia-container-toolkit",
    "libnvidia-container1",
    "libnvidia-container-tools",
    "cuda-driver-dev-11-7",
    "cuda-keyring",
    "libcudnn9-cuda-12",
    "cudnn9-cuda-12-4",
    "nvidia-opencl-dev",
    "libnvidia-egl-wayland1",
    "cuda-toolkit-config-common",
    "cuda-toolkit-11-config-common",
    "libcurl4",
]
OTHER_TOOLKIT = [
    "cuda-nvcc-12-4",
    "libcublas-dev-12-4",
    "cuda-toolkit-12-4-config-common",
    "cuda-toolkit-12-config-common",
    "cuda-repo-wsl-ubuntu-12-4-local",
    ("cuda-nsight-systems-12-4", "", ["nsight-systems-2023.4.4"]),
    "nsight-systems-2023.4.4",
    ("libcudart11.0", "nvidia-cuda-toolkit", []),
]
DISTRO_TOOLKIT = [("nvidia-cuda-toolkit", "nvidia-cuda-toolkit", [])]


def names(*groups):
    return sorted(
        package if isinstance(package, str) else package[0] for group in groups for package in group
    )


def find(mode="conflicts", **traits):
    evidence = host(**traits)
    return conflicts.find(evidence, mode, ["11.7"], repository.resolve(evidence, "11.7"))


@pytest.mark.parametrize(
    ("wsl", "mode", "expected"),
    [
        (2, "conflicts", names(DRIVERS, DISTRO_TOOLKIT)),
        (2, "all", names(DRIVERS, DISTRO_TOOLKIT, OTHER_TOOLKIT)),
        (2, "none", []),
        (None, "conflicts", []),
        (None, "all", names(DISTRO_TOOLKIT, OTHER_TOOLKIT)),
    ],
)
def test_packages(wsl, mode, expected):
    packages = [*DRIVERS, *BYSTANDERS, *OTHER_TOOLKIT, *DISTRO_TOOLKIT]
    assert find(mode, wsl=wsl, packages=packages)["packages"] == expected


@pytest.mark.parametrize(
    ("name", "line", "reason"),
    [
        ("cuda-wsl-ubuntu-x86_64.list", f"deb [signed-by=/missing.gpg] {WSL}/ /", None),
        ("archive_uri.list", f"deb {WSL} /", "doubles"),
        ("a.list", f"deb {SIGNED} {REPOS} wsl-ubuntu/x86_64/", "doubles"),
        ("a.list", f"deb {WSL.replace('.com', '.cn')} /", "doubles"),
        ("a.list", f"# deb {WSL} /", None),
        ("a.list", f"deb {SIGNED} {REPOS}/ubuntu2204/x86_64/ /", None),
        ("a.list", f"deb {REPOS}/ubuntu2204/x86_64/ /", "key is missing"),
        ("a.list", f"deb [signed-by=/retired.gpg] {REPOS}/ubuntu2204/x86_64/ /", "key is missing"),
        ("a.list", f'"deb {REPOS}/ubuntu2204/x86_64/ /"', "cannot read"),
        ("a.list", f"deb {SIGNED} {REPOS}/ubuntu2204/x86_64/", "cannot read"),
        ("a.list", f"deb {SIGNED} {REPOS}/ubuntu1804/x86_64/ /", "another distro"),
        ("cuda-ubuntu2004-x86_64.list", f"deb {SIGNED} {REPOS}/ubuntu2004/x86_64/ /", None),
        ("a.list", f"deb {SIGNED} file:///var/cuda-repo-wsl-ubuntu-11-7-local /", None),
        ("a.list", f"deb {SIGNED} file:///var/cuda-repo-gone /", "folder is gone"),
        ("a.list", "deb file:///var/cuda-repo-wsl-ubuntu-11-6-local /", "retired"),
        ("a.list", "deb https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH) /", None),
        ("cuda.list", "deb https://example.org/compute/cuda/repos/ubuntu1804/x86_64 /", None),
    ],
)
def test_sources(name, line, reason):
    stale = find(sources={f"{PARTS}/{name}": line}, keyrings=KEYRINGS)["sources"]
    assert [reason in entry["reason"] for entry in stale] == ([True] if reason else [])


def test_of_two_doubles_the_one_in_the_usual_place_stays():
    line = f"deb {SIGNED} {REPOS}/ubuntu2204/x86_64/ /"
    doubled = {f"{PARTS}/a.list": line, f"{PARTS}/cuda-ubuntu2204-x86_64.list": line}
    assert [entry["file"] for entry in find(sources=doubled, keyrings=KEYRINGS)["sources"]] == [
        f"{PARTS}/a.list"
    ]


def test_only_the_retired_key_leaves_a_shared_store():
    trusted = {
        "/etc/apt/trusted.gpg": ["A" * 40, *repository.RETIRED_KEYS],
        "/other.gpg": ["B" * 40],
    }
    assert find(trusted=trusted)["keys"] == {"/etc/apt/trusted.gpg": list(repository.RETIRED_KEYS)}


def test_a_driver_that_a_removed_toolkit_held_is_kept_from_autoremove():
    evidence = host(
        wsl=None,
        packages=[("cuda-runtime-12-4", "", ["cuda-drivers", "libc6"]), "cuda-drivers", "libc6"],
    )
    assert conflicts.list_orphans_to_keep(evidence, ["cuda-runtime-12-4"]) == ["cuda-drivers"]


@pytest.mark.parametrize(("key", "stale"), [(repository.KEYRING, []), ("/other.gpg", ["deb-src"])])
def test_deb_src_never_takes_the_place_of_the_working_line(key, stale):
    url = f"{repository.DEFAULT_MIRROR}/wsl-ubuntu/x86_64/"
    lines = {
        "deb-src": f"deb-src [signed-by={key}] {url} /",
        "deb": f"deb [signed-by={repository.KEYRING}] {url} /",
    }
    keyrings = {path: [repository.SHA1_KEY] for path in (key, repository.KEYRING)}
    found = host(sources={"/etc/apt/sources.list": "\n".join(lines.values())}, keyrings=keyrings)
    assert [
        list(lines)[entry["place"]] for entry in conflicts.find_stale_sources(found, None)
    ] == stale
