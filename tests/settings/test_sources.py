import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wslcuda import UsageError
from wslcuda.settings import sources
from wslcuda.settings.request import SETTINGS


def write(path, text, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode(encoding))


@pytest.mark.parametrize("typed", ["11.7", "11-7", "cu117", "CU117", "11.7.1", " 11.7 ", 11.7])
def test_spellings_of_a_series(typed):
    assert sources.gather({"cuda": typed}).cuda == "11.7"


def test_precedence(monkeypatch):
    write(".config/wslcuda/wslcuda.yml", "cuda: 11.1\npurge: none")
    assert sources.gather({}).cuda == "11.1"
    write("wslcuda.yml", "cuda: 11.2")
    assert sources.gather({}).cuda == "11.2"
    write("named.yml", "cuda: 11.3")
    assert sources.gather({}, "named.yml").cuda == "11.3"
    monkeypatch.setenv("WSLCUDA_CUDA", "11.4")
    assert sources.gather({}, "named.yml").cuda == "11.4"
    request = sources.gather({"cuda": "11.5"}, "named.yml")
    assert (request.cuda, request.purge) == ("11.5", "none")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(encoding):
    write("wslcuda.yml", "format: 1\r\npython: 3.10\r\nnightly: yes\r\n", encoding)
    request = sources.gather({})
    assert (request.python, request.nightly) == ("3.10", True)


def test_a_relative_path_counts_from_its_file(tmp_path):
    write("project/settings.yml", "venv: .venv")
    assert sources.gather({}, "project/settings.yml").venv == f"{tmp_path}/project/.venv"


@pytest.mark.parametrize(
    "line",
    [
        "purge: all",
        "cuda_mirror: http://127.0.0.1/x",
        "cuda_key: " + "A" * 40,
        "user: root",
        "python: ./evil",
        "no_verify: true",
    ],
)
def test_a_cloned_project_sets_only_what_to_install(line):
    write("wslcuda.yml", line)
    with pytest.raises(UsageError, match="cloned repository"):
        sources.gather({})
    assert sources.gather({}, "wslcuda.yml") != sources.Request()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cdua: 11.7", "Did you mean cuda"),
        ("upgrade: true", "only be given as the flag --upgrade"),
        ("yes: true", "only be given as the flag --yes"),
        ("format: 2", "format other than 1"),
        ("cuda: [11.7", "not valid YAML"),
        ("- cuda", "must hold lines"),
        ("cuda: {a: b}", "expected one value"),
        ("cuda: " + "[" * 30000, "nested more than 10 levels"),
        ("cuda: \0", "Save it as UTF-8"),
        ("#" * 70000, "larger than 64 KiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_named(text, message):
    write("wslcuda.yml", text)
    with pytest.raises(UsageError, match=message):
        sources.gather({})


@pytest.mark.parametrize(
    ("given_settings", "message"),
    [
        ({"cuda": "banana"}, "--cuda: 'banana' is not a CUDA version"),
        ({"python": 3.10}, "in quotes"),
        ({"venv": "C:\\env"}, "/mnt/c/"),
        ({"cuda_key": "3bf863cc"}, "full fingerprint"),
        ({"cuda_mirror": "http://a/b ] x"}, "plain http"),
        ({"cuda_mirror": "http://a/b\ndeb http://c /"}, "cannot be printed"),
        ({"cuda": "12.1", "torch": "1.13.1+cu117"}, "majors differ"),
        ({"gpu": ["Voodoo 3"]}, "sm_86"),
    ],
)
def test_a_bad_value_is_named(given_settings, message):
    with pytest.raises(UsageError, match=message):
        sources.gather(given_settings)


@pytest.mark.parametrize(
    "url",
    [
        "https://host/x?token=hunter2",
        "https://me:hunter2/ @host/x",
        "me:hunter2@host/x",
    ],
)
def test_a_secret_in_a_mirror_is_refused_without_being_repeated(url):
    with pytest.raises(UsageError) as caught:
        sources.gather({"torch_mirror": url})
    assert "hunter2" not in str(caught.value)


def test_a_login_is_split_from_its_url_and_lent_to_the_same_url_typed_without(monkeypatch):
    monkeypatch.setenv("WSLCUDA_TORCH_MIRROR", "https://me:p%40ss@hunter2@host:8/whl/")
    request = sources.gather({"torch_mirror": "https://host:8/whl", "proxy": "http://a:hunter2@p"})
    assert ("https://host:8/whl", "me", "p@ss@hunter2") in request.logins
    assert (
        request.format_command() == "wslcuda up --torch-mirror https://host:8/whl --proxy http://p"
    )
    assert "hunter2" not in repr(request)
    with pytest.raises(UsageError) as caught:
        sources.gather({"cuda": "https://me:hunter2@host"})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("name", "number"), [("torch", 2.1), ("driver", 550.9), ("cuda_key", 12)])
def test_what_ansible_has_made_a_number_is_named_as_such(name, number):
    with pytest.raises(UsageError, match=f"wslcuda_{name}: write it in quotes"):
        sources.from_inventory({"wslcuda_" + name: number})


def test_a_hosts_variables_rank_between_the_environment_and_the_files(monkeypatch):
    write("wslcuda.yml", "cuda: 11.2")
    host_variables = {"wslcuda_cuda": "11.3", "ansible_port": 22}
    assert sources.gather({}, host_variables=host_variables).cuda == "11.3"
    monkeypatch.setenv("WSLCUDA_CUDA", "11.4")
    assert sources.gather({}, host_variables=host_variables).cuda == "11.4"
    with pytest.raises(UsageError, match="wslcuda_python of box: write it in quotes"):
        sources.gather({}, host_variables={"wslcuda_python": 3.1}, host="box")
    with pytest.raises(UsageError, match="for another host, --venv must begin with"):
        sources.gather({"venv": ".venv"}, host_variables=host_variables)


def test_nothing_that_is_stored_names_other_hosts_or_reboots(monkeypatch):
    monkeypatch.setenv("WSLCUDA_HOST", "box")
    monkeypatch.setenv("WSLCUDA_REBOOT", "1")
    assert (sources.gather({}).host, sources.gather({}).reboot) == ((), False)
    write("wslcuda.yml", "install_driver: true")
    with pytest.raises(UsageError, match="may not set install_driver"):
        sources.gather({})


def test_inventory_variables():
    assert sources.from_inventory({"wslcuda_cuda": 11.7, "wslcuda_nightly": True}).cuda == "11.7"
    with pytest.raises(UsageError, match="wslcuda_python: write it in quotes"):
        sources.from_inventory({"wslcuda_python": 3.1})


@given(
    st.sampled_from(sorted(SETTINGS)),
    st.text(max_size=30) | st.integers() | st.lists(st.text(max_size=5)),
)
def test_any_value_is_read_or_refused_by_name(name, value):
    try:
        outcome = sources.gather({name: value}, verb=SETTINGS[name].verbs[0]).typed
    except UsageError as error:
        outcome = (
            re.split(":| needs a project", str(error))[0].strip("-").replace("-", "_").lower(),
        )
    assert outcome in ((name,), (name.rstrip("_"),), (" command",))
