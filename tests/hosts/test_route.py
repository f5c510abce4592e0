"""Nothing here connects: ssh -G only reads its settings."""

import contextlib
from pathlib import Path

import pytest

from wslcuda.hosts.route import Route
from wslcuda.settings import locations
from wslcuda.target import Problem


def route(config, *words):
    Path("config").write_text(config)
    return contextlib.closing(Route("box", ["-F", "config", *words], False, 15))


def test_the_users_settings_cannot_switch_the_key_check_off():
    with route("StrictHostKeyChecking no", "-o", "StrictHostKeyChecking=no") as found:
        assert found.get("stricthostkeychecking") == "true"


def test_a_chain_of_jumps_and_a_proxy_command():
    with route("HostName ::1\nPort 2200\nProxyJump one,me@[::2]:2222") as found:
        assert (
            " ".join(found.build_proxy_command()[3:]) == "-J one -l me -p 2222 -W [::1]:2200 -- ::2"
        )
    with route("HostName inner\nProxyCommand relay %h %p %n 100%%") as found:
        assert found.build_proxy_command()[-1] == "exec relay inner 22 box 100%"


@pytest.mark.parametrize(
    ("lines", "keys"),
    [
        (["box ssh-ed25519 {}", "other ssh-ed25519 {}", "b* ssh-ed25519 {}"], 2),
        (["box ssh-ed25519 {}", "@revoked * ssh-ed25519 {}"], 0),
        (["[box]:2222 ssh-ed25519 {}"], 0),
    ],
)
def test_which_keys_fabric_may_trust(lines, keys, tmp_path):
    key = "AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
    (tmp_path / "known").write_text("".join(line.format(key) + "\n" for line in lines))
    with route(f"UserKnownHostsFile {tmp_path}/known\nGlobalKnownHostsFile none") as found:
        assert found.read_known_keys() == [("ssh-ed25519", key)] * keys


@pytest.mark.parametrize("address", ["-oProxyCommand=x", "a b", "$(x)", "a;b"])
def test_an_address_stays_an_address(address):
    with pytest.raises(Problem, match="not a host's name"):
        Route(address, [], False, 15)
    with pytest.raises(ValueError, match="is not"):
        locations.parse_hosts(address)


@pytest.mark.parametrize(
    ("typed", "parts"),
    [
        ("gpu1", (None, "gpu1", None)),
        ("me@corp.example@gpu1:2222", ("me@corp.example", "gpu1", "2222")),
        ("me@[::1]:22", ("me", "::1", "22")),
        ("fe80::1", (None, "fe80::1", None)),
    ],
)
def test_hosts_as_typed(typed, parts):
    assert locations.split_host(typed) == parts
