import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wslcuda.target.apt import openpgp
from wslcuda.target.base import system
from wslcuda.target.nvidia import pins, repository, repository_key

from tests.evidence import host
from wslcuda.target import Problem


def key_packet(seed):
    return bytes([0x99, 0, 6, 4]) + seed * 5


def fingerprint(seed):
    return hashlib.sha1(key_packet(seed)).hexdigest().upper()


@pytest.mark.parametrize(
    ("distro", "wsl", "series", "name"),
    [
        ("ubuntu:24.04", 2, "11.7", "wsl-ubuntu"),
        ("ubuntu:26.04", 2, "13.3", "wsl-ubuntu"),
        ("ubuntu:24.04", 2, "13.4", "ubuntu2404"),
        ("debian:13", 2, "13.2", "debian13"),
        ("ubuntu:22.04", None, "11.7", "ubuntu2204"),
        ("ubuntu:24.04", None, "11.7", "ubuntu2204"),
        ("ubuntu:24.04", None, "11.6", "ubuntu2004"),
        ("ubuntu:20.04", None, "13.0", "ubuntu2204"),
        ("ubuntu:22.04", 2, "10.2", "ubuntu1804"),
        ("debian:12", None, "11.7", "debian11"),
        ("debian:12", None, "11.3", "ubuntu2004"),
    ],
)
def test_which_repository(distro, wsl, series, name):
    assert repository.resolve(host(distro, wsl), series)["name"] == name


def test_on_arm_it_is_the_sbsa_tree():
    facts = host("debian:12", wsl=None)
    facts["system"]["arch"] = "aarch64"
    assert repository.resolve(facts, "12.6")["url"].endswith("/debian12/sbsa/")
    assert repository.resolve(facts, "11.7")["url"].endswith("/ubuntu2204/sbsa/")


def test_a_derivative_counts_as_its_ubuntu():
    mint = {"ID": "linuxmint", "VERSION_ID": "22.1", "UBUNTU_CODENAME": "noble"}
    assert system.find_base_distro(mint) == ("ubuntu", "24.04")


def test_the_files_are_those_of_nvidias_cuda_keyring():
    texts = {file["path"]: file["text"] for file in repository.resolve(host(), "11.7")["files"]}
    assert (
        hashlib.md5(texts[pins.PRIORITY].encode()).hexdigest() == "9edfb158f6f0218fc922df1cfeda0ffc"
    )
    assert texts["/etc/apt/sources.list.d/cuda-wsl-ubuntu-x86_64.list"] == (
        "deb [signed-by=/usr/share/keyrings/cuda-archive-keyring.gpg] "
        "https://developer.download.nvidia.com/compute/cuda/repos/wsl-ubuntu/x86_64/ /\n"
    )


def test_a_keyring_that_another_repository_relies_on_is_left_alone():
    line = f"deb [signed-by={repository.KEYRING}] {repository.DEFAULT_MIRROR}/ubuntu2604/x86_64/ /"
    evidence = host(
        "ubuntu:26.04",
        sources={"a.list": line},
        keyrings={repository.KEYRING: [repository.PUBLISHED["ubuntu2604"].key]},
    )
    assert (
        repository.resolve(evidence, "13.2")["keyring"]
        == "/usr/share/keyrings/cuda-wsl-ubuntu-keyring.gpg"
    )
    assert repository.resolve(evidence, "13.5")["keyring"] == repository.KEYRING


def served(folder, content, key):
    (folder / "wsl-ubuntu/x86_64").mkdir(parents=True)
    (folder / "wsl-ubuntu/x86_64/3bf863cc.pub").write_bytes(content)
    return repository.resolve(host(), "11.7", folder.as_uri(), key)


def test_a_key_smuggled_in_beside_the_pinned_one_is_dropped(tmp_path):
    content = openpgp.armor(key_packet(b"a") + key_packet(b"b"))
    assert repository_key.fetch(served(tmp_path, content, fingerprint(b"b"))) == key_packet(b"b")


@pytest.mark.parametrize("content", [key_packet(b"a"), b"no key", key_packet(b"b")[:-1]])
def test_anything_but_the_pinned_key_is_refused(tmp_path, content):
    with pytest.raises(Problem, match="not the pinned one"):
        repository_key.fetch(served(tmp_path, content, fingerprint(b"b")))


def test_nvidias_real_keys(shared, tmp_path):
    found = {
        openpgp.read_keys(path.read_bytes())[0].fingerprint
        for path in (shared / "facts/keys").iterdir()
    }
    assert found == {published.key for published in repository.PUBLISHED.values()}
    keyring = repository_key.fetch(
        served(tmp_path, (shared / "facts/keys/3bf863cc.asc").read_bytes(), None)
    )
    # That of the file in NVIDIA's cuda-keyring package.
    assert hashlib.sha256(keyring).hexdigest().startswith("25100d6f2eccaee7d6719a70e3c0c614")


@given(st.binary(max_size=40))
def test_any_bytes_are_read_whole_or_rejected(tail):
    content = key_packet(b"a") + tail
    try:
        keys = openpgp.read_keys(content)
    except ValueError:
        return
    assert b"".join(key.packets for key in keys) == content


@pytest.mark.parametrize("page", [b"<html>Sign in</html>", b"\xef\xbb\xbf\r\n<!DOCTYPE html>"])
def test_a_login_page_in_place_of_the_key_is_named_and_no_other_key_is_advised(tmp_path, page):
    with pytest.raises(Problem, match="a web page answers") as raised:
        repository_key.fetch(served(tmp_path, page, fingerprint(b"b")))
    assert "--cuda-key" not in raised.value.hint
