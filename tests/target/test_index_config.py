"""The mirror that a user has set up for uv or pip."""

import codecs
import os
from pathlib import Path

import pytest
from wslcuda.target.installers import index_config

MIRROR = "https://mirror.invalid/simple"
PIP = f"[global]\nindex-url = {MIRROR}\n"


@pytest.fixture(autouse=True)
def no_own_mirror(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    read = index_config._read_text
    monkeypatch.setattr(
        index_config, "_read_text", lambda path: read(path) if str(tmp_path) in path else ""
    )


def find(files, **how):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return index_config.find(os.getcwd(), os.path.abspath("env"), **how)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".config/pip/pip.conf", PIP),
        (".pip/pip.conf", f"[install]\nINDEX_URL: {MIRROR}/\n"),
        ("env/pip.conf", codecs.BOM_UTF8 + ("\n" + PIP).replace("\n", "\r\n").encode()),
        (".config/uv/uv.toml", f'[[index]]\nurl = "{MIRROR}"  # Ours.\ndefault = true\n'),
        (".config/uv/uv.toml", f"index = [{{ url = '{MIRROR}', default = true }}]\r\n"),
        (".config/uv/uv.toml", f'[pip]\nindex-url = "{MIRROR}"\n'),
    ],
)
def test_each_file_and_spelling(name, content):
    assert find({name: content})[:2] == (MIRROR, os.path.abspath(name))


@pytest.mark.parametrize("name", ["PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"])
def test_a_variable_outranks_a_file_and_its_login_is_kept_apart(name, monkeypatch):
    monkeypatch.setenv(name, "https://ci:p%40ss@other.invalid/simple")
    found = find({".config/pip/pip.conf": PIP})
    assert found[:3] == ("https://other.invalid/simple", name, (found.url, "ci", "p@ss"))


@pytest.mark.parametrize(
    "files",
    [
        {".config/pip/pip.conf": f"[global]\nextra-index-url = {MIRROR}\n"},
        {".config/pip/pip.conf": "[global]\nindex-url = https://mirror.invalid/whl/cu117\n"},
        {".config/pip/pip.conf": "index-url without a section"},
        {".config/uv/uv.toml": f'# index-url = "{MIRROR}"\n'},
        {".config/uv/uv.toml": f'[[index]]\nurl = "{MIRROR}"\n'},
    ],
)
def test_what_stands_for_no_pypi(files):
    assert find(files) is None


def test_each_installer_prefers_its_own_file():
    files = {".config/pip/pip.conf": PIP, ".config/uv/uv.toml": 'index-url = "https://uv.invalid"'}
    assert (find(files).url, find(files, prefers_pip=True).url) == ("https://uv.invalid", MIRROR)
