import pytest
from wslcuda.target.nvidia import cudnn, pins, repository

from tests.evidence import host

EIGHTS = [
    "8.9.7.29-1+cuda12.2",
    "8.9.7.29-1+cuda11.8",
    "8.5.0.96-1+cuda11.7",
    "8.7.0.84-1+cuda10.2",
]
OFFERED = {
    **dict.fromkeys(["libcudnn7", "libcudnn7-dev"], ("7.6.5.32-1+cuda10.2",)),
    **dict.fromkeys(["libcudnn8", "libcudnn8-dev"], EIGHTS),
    **dict.fromkeys(["libcudnn9-cuda-12", "libcudnn9-dev-cuda-12"], ("9.10.2.21-1", "9.1.0.70-1")),
}


@pytest.mark.parametrize(
    ("series", "major", "version"),
    [
        ("10.2", None, "7.6.5.32-1+cuda10.2"),
        ("10.2", 8, "8.7.0.84-1+cuda10.2"),
        ("10.1", None, None),
        ("11.7", None, "8.5.0.96-1+cuda11.7"),
        ("11.6", None, "8.9.7.29-1+cuda11.8"),
        ("12.4", None, "9.10.2.21-1"),
        ("12.4", 8, "8.9.7.29-1+cuda12.2"),
        ("13.2", None, None),
    ],
)
def test_the_cudnn_for_a_series(series, major, version):
    chosen = cudnn.choose({"cuda": series, "major": major}, OFFERED) or {}
    assert list(chosen.values()) == ([version, version] if version else [])


def test_several_repositories_share_one_pin_whichever_is_asked_for_later():
    every = repository.resolve_all(host(), ["11.7", "10.2", "11.6"])
    assert [repo["name"] for repo in every] == ["wsl-ubuntu", "ubuntu1804"]
    files = {file["path"]: file["text"] for repo in every for file in repo["files"]}
    later = host(sources={path: text for path, text in files.items() if path.endswith(".list")})
    for series in ("11.7", "10.2"):
        assert repository.resolve(later, series)["files"][0] == {
            "path": pins.DRIVER,
            "text": files[pins.DRIVER],
        }


def test_two_keys_never_share_a_keyring():
    first, second = repository.resolve_all(host("ubuntu:26.04"), ["13.2", "13.5"])
    assert (first["key"], first["keyring"]) != (second["key"], second["keyring"])
    assert first["keyring"] != second["keyring"]
