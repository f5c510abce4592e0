"""The mirror of conda-forge that a user's conda settings name."""

import pytest

from wslcuda.inputs import condarc
from wslcuda.target import Problem

MIRROR = "https://mirror.invalid/conda"


@pytest.mark.parametrize(
    "text",
    [
        f"channel_alias: {MIRROR}/",
        f"custom_channels:\r\n  conda-forge: {MIRROR}\r\n",
        f"mirrored_channels:\n  conda-forge: [{MIRROR}/conda-forge, https://second.invalid]",
        f"channels: [defaults, {MIRROR}/conda-forge/]\nchannel_alias: https://other.invalid",
    ],
)
def test_each_way_to_name_it_gives_the_same_url(text):
    assert condarc.find_mirror({"~/.condarc": text})[0].url == f"{MIRROR}/conda-forge"


@pytest.mark.parametrize("text", ["", "channels: [conda-forge]", "- a", "channel_alias: {a: b}"])
def test_settings_that_name_none_give_none(text):
    assert condarc.find_mirror({"~/.condarc": text}) == (None, [])


def test_a_login_is_kept_out_of_the_url():
    mirror, _ = condarc.find_mirror({"rc": "channel_alias: https://me:s%40cret@mirror.invalid"})
    assert mirror.url == "https://mirror.invalid/conda-forge"
    assert mirror.login == (mirror.url, "me", "s@cret")


def test_a_token_in_the_path_is_refused_unshown():
    with pytest.raises(Problem, match="token") as refusal:
        condarc.find_mirror({"rc": "channel_alias: https://mirror.invalid/t/s3cret"})
    assert "s3cret" not in str(refusal.value.to_json())


def test_a_broken_file_is_named_and_the_next_is_read():
    mirror, [warning] = condarc.find_mirror({"one": "a: [", "two": f"channel_alias: {MIRROR}"})
    assert (mirror.source, warning.split()[0]) == ("two", "one")
