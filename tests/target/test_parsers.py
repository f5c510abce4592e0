"""Whatever the parsers that we wrote are given, they answer, or refuse in their own words."""

import contextlib
import json

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from wslcuda.target.apt import apt_sources, openpgp
from wslcuda.target.base import command_line, shell
from wslcuda.target.envs import venv_files
from wslcuda.target.net import network
from wslcuda.target.state import journal_schema, record

from wslcuda import UsageError, lockfile
from wslcuda.index import pages
from wslcuda.machine import nvidia_smi
from wslcuda.machine.model import Record
from wslcuda.settings import locations, sources
from wslcuda.target import Problem


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=25).map("".join)


def documents(*keys):
    leaves = st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["11.7", "/x", "\0"])
    values = st.recursive(
        leaves,
        lambda inner: (
            st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(keys), inner, max_size=3)
        ),
        max_leaves=6,
    )
    return st.dictionaries(st.sampled_from(keys), values, max_size=4).map(
        lambda fields: {"format": 1} | fields
    )


@given(
    made_of("deb ", "[signed-by=/k]", "http://a/b", " /", "\n", "#", "URIs: ", "Suites: x", "\n\n"),
    st.sampled_from(["a.list", "a.sources"]),
)
def test_sources_keep_every_byte_but_the_entries_taken_out(text, path):
    entries = apt_sources.parse(path, text)
    assert apt_sources.drop_entries(path, text, []) == text
    rest = apt_sources.drop_entries(path, text, entries[:1])
    assert len(rest) < len(text) if entries else rest == text


@given(st.binary(max_size=40).map(lambda rest: b"\x98\x01\x04" + rest) | st.binary(max_size=40))
def test_keys_are_read_whole_or_not_at_all(content):
    with contextlib.suppress(ValueError):
        assert b"".join(key.packets for key in openpgp.read_keys(content)) == content


@given(made_of("<a ", "href=", '"', "torch-2.0.1", "-cp310-cp310", "-linux_x86_64.whl", ">", "//["))
def test_an_index_page_yields_only_wheels(text):
    pages.is_project_page(text, "torch")
    found = pages.parse_wheels(text, "http://127.0.0.1/torch/", "linux-x86_64")
    assert all(wheel.url.endswith(".whl") for wheel in found)


@given(made_of("596.21", ", ", "0x278610DE", "RTX 4070", "8.9", "[N/A]", "\n", "CUDA Version: "))
def test_nvidia_smi_yields_a_driver_exactly_with_gpus(text):
    driver, gpus = nvidia_smi.parse({"query": text, "banner": text})
    assert bool(driver) == bool(gpus)


def read_settings(text):
    with open("given.yml", "w", encoding="utf-8") as file:
        file.write(text)
    return sources.gather({}, "given.yml")


@given(made_of("cuda", "python", ": ", "11.7", "\n", "- ", "[", "{", "&a ", "*a", "!!", "? ", "'"))
def test_a_settings_file_is_read_as_written_or_refused_by_name(text):
    try:
        request = read_settings(text)
    except UsageError as error:
        refusal = str(error)
    else:
        refusal = None
        written = yaml.load(text, yaml.BaseLoader) or {}
        assert request.verb == "up"
        assert set(written) <= {"cuda", "python"}
        assert request.cuda == (written.get("cuda") or None)
        assert request.python == (written.get("python") or None)
    assert refusal is None or "given.yml" in refusal


@given(
    st.fixed_dictionaries(
        {}, optional={"cuda": st.sampled_from(["11.7", "12.0"]), "python": st.just("3.10")}
    ),
    st.sampled_from(["{}: {}\n", "{}: '{}'\n", '"{}":  "{}"  # why\r\n', "\n{}:\n  {}\n"]),
)
def test_a_sound_settings_file_is_never_refused_and_keeps_its_zeros(settings, line):
    request = read_settings("".join(line.format(*setting) for setting in settings.items()))
    assert (request.cuda, request.python) == (settings.get("cuda"), settings.get("python"))


@pytest.mark.parametrize("text", ["cuda: [", "- cuda", "cdua: 11.7", "cuda: eleven", "cuda: *a"])
def test_an_unsound_settings_file_is_never_read(text):
    with pytest.raises(UsageError, match=r"given\.yml"):
        read_settings(text)


@given(documents("cuda", "venv", "environments", "proofs", "/x", "torch"))
def test_a_record_is_whole_or_marked_damaged(content):
    record.files.write(record.get_path({"home": "."}), json.dumps(content).encode())
    read = msgspec.convert(record.read({"home": "."}), Record)
    assert read.damaged or read.cuda == content.get("cuda")


@given(documents("files", "packages", "default", "was", "becomes", "paths", "install"))
def test_a_journal_that_is_read_has_every_field(content):
    for kind in ("run", "system", "environment"):
        whole = journal_schema.build_empty(kind) | content
        with contextlib.suppress(ValueError):
            read = journal_schema.parse(json.dumps(whole).encode(), kind)
            assert kind == "run" or all("saved" in entry for entry in read["files"].values())


@given(documents("platform", "cuda", "toolkit", "wheels", "python", "version", "sha256"))
def test_no_such_document_passes_for_a_lock_file(content):
    with open("given.lock", "w") as file:
        json.dump(content, file)
    with pytest.raises(UsageError, match=r"^given\.lock is no lock file"):
        lockfile.read("given.lock")


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_login_survives_its_url_and_leaves_the_command_line(user, password):
    plain = "https://host:8/whl"
    typed = network.Network(logins=((plain, user, password),)).insert_login(plain)
    assert locations.parse_url(typed).login == (plain, user, password)
    assert shell.redact(f"E: {typed} failed") == f"E: {plain} failed"
    assert command_line.split_logins(["--torch-mirror", typed, "--proxy=" + typed]) == (
        ["--torch-mirror", plain, "--proxy=" + plain],
        {"WSLCUDA_TORCH_MIRROR": typed, "WSLCUDA_PROXY": typed},
    )


@given(made_of("[global]\n", "[install]\n", "constraint = ", "/mine.txt", "\n", "a = b\n", "\t"))
def test_the_guard_goes_into_any_pip_conf_once_and_comes_out_again(text):
    with contextlib.suppress(Problem):
        guarded = venv_files.guard_pip_conf(text, "/env")
        assert venv_files.guard_pip_conf(guarded, "/env") == guarded
        assert "constraints.txt" not in venv_files.unguard_pip_conf(guarded)
