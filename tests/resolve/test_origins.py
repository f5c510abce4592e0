"""A package comes from where its file says, and is the file that was hashed or locked."""

import hashlib
import random
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin
from wslcuda.target.installers import torch_index

from tests.resolve.pypi import write_index

PYTHON = "3.12"
NAMES = ("six", "einops", "corp-lib")


@pytest.fixture
def private(tmp_path):
    """Its own six is older than PyPI's, as a company's is when a stranger takes the name."""
    return write_index(tmp_path / "private", "six==0.0.1", "corp-lib==1.0", "needy==1 einops")


def hash_of(pypi, stem):
    return "sha256:" + hashlib.sha256(pypi.files[stem + "-py3-none-any.whl"]).hexdigest()


def get_versions(result, *names):
    assert result.error is None
    return [result.stack.resolved.get(name) for name in names]


@pytest.mark.parametrize(
    "text",
    [
        "-i {}|six|corp-lib",
        "--extra-index-url {}|six|corp-lib|einops",
        "six -i {0}|corp-lib -i {0}|einops",
    ],
)
def test_a_private_package_is_not_replaced_by_pypis(pick, private, text):
    assert get_versions(pick(text.format(private)), "six", "corp-lib") == ["0.0.1", "1.0"]


@pytest.mark.parametrize("text", ["-i {}|einops", "-i {}|needy", "--no-index|einops"])
def test_pypi_gives_nothing_where_it_is_shut_out(pick, private, text):
    error = pick(text.format(private)).error
    assert (error.code, "einops" in str(error)) == ("no-solution", True)
    assert "requirements.txt, line 1 shuts PyPI out" in str(error)


def test_a_version_that_the_private_index_lacks_does_not_come_from_pypi(pick, private):
    assert pick(f"--extra-index-url {private}|six==1.16.0").error.code == "no-solution"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".config/pip/pip.conf", "[global]\nextra-index-url = {}"),
        (".config/uv/uv.toml", '[[index]]\nurl = "{}"'),
    ],
)
def test_the_users_own_extra_index_is_searched(pick, private, file, text):
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text(text.format(private))
    assert get_versions(pick("six|corp-lib|einops"), *NAMES) == ["0.0.1", "0.8.0", "1.0"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("six==1.16.0 --hash=sha256:" + "0" * 64, "wrong-hash"),
        ("--require-hashes|six==1.16.0", "no-hash"),
        ("--require-hashes|imageio==2.37.0 --hash={imageio}|einops==0.8.0", "no-hash"),
        ("--only-binary :all:|fvcore", "no-solution"),
    ],
)
def test_a_files_safety_option_is_obeyed(pick, pypi, text, code):
    assert pick(text.format(imageio=hash_of(pypi, "imageio-2.37.0"))).error.code == code


def test_the_right_hash_is_taken(pick, pypi):
    result = pick(f"--require-hashes|six==1.16.0 --hash={hash_of(pypi, 'six-1.16.0')}")
    assert get_versions(result, "six") == ["1.16.0"]


LOCKS = {
    "uv.lock": 'version = 1\n[[package]]\nname = "einops"\nversion = "0.4.1"\n'
    'source = {{ registry = "{index}" }}\nwheels = [{{ hash = "{hash}" }}]',
    "poetry.lock": '[[package]]\nname = "einops"\nversion = "0.4.1"\n'
    'files = [{{ hash = "{hash}" }}]',
    "pylock.toml": 'lock-version = "1.0"\n[[packages]]\nname = "einops"\nversion = "0.4.1"\n'
    'wheels = [{{ hashes = {{ sha256 = "{digest}" }} }}]',
}


def write_lock(pypi, name, digest=None):
    digest = digest or hash_of(pypi, "einops-0.4.1").partition(":")[2]
    text = LOCKS[name].format(index=pypi.url + "/simple", hash="sha256:" + digest, digest=digest)
    Path(name).write_text(text)
    Path("pyproject.toml").write_text('project = { name = "p", dependencies = ["einops", "six"] }')


@pytest.mark.parametrize("name", LOCKS)
def test_a_projects_lock_is_used_unasked_with_its_hashes(pick, pypi, name):
    write_lock(pypi, name)
    result = pick(path=".")
    assert get_versions(result, "einops", "six") == ["0.4.1", "1.16.0"]
    assert name in result.stack.files
    write_lock(pypi, name, "0" * 64)
    assert pick(path=".").error.code == "wrong-hash"


def test_a_line_that_has_changed_since_outranks_the_lock(pick, pypi):
    write_lock(pypi, "uv.lock")
    result = pick('project = { name = "p", dependencies = ["einops>=0.8"] }', "pyproject.toml")
    assert get_versions(result, "einops") == ["0.8.0"]


def test_a_pylock_is_enough_by_itself(pick, pypi):
    write_lock(pypi, "pylock.toml")
    assert get_versions(pick(requirement="pylock.toml"), "einops") == ["0.4.1"]


@pytest.mark.parametrize(("python", "version"), [("3.10", "0.4.1"), ("3.12", "0.8.0")])
def test_of_two_locked_versions_this_pythons_is_taken(pick, pypi, python, version):
    write_lock(pypi, "uv.lock")
    entry = '[[package]]\nname = "einops"\nversion = "{}"\nsource.registry = "{}/simple"\n'
    entry += "resolution-markers = [\"python_full_version {} '3.11'\"]\n"
    forks = entry.format("0.4.1", pypi.url, "<") + entry.format("0.8.0", pypi.url, ">=")
    assert get_versions(pick(forks, "uv.lock", python=python), "einops") == [version]


def write_random_project(folder, choose):
    """Write a pyproject.toml in which each place has its own version of each package."""
    lines = ["[project]", 'name = "p"', 'version = "1"']
    markers = ["", "", " ; python_version >= '3.11'", " ; sys_platform == 'win32'"]
    lines.append(f"dependencies = {[name + choose(markers) for name in NAMES]}")
    sources = [
        '{{ index = "a" }}',
        '{{ index = "b" }}',
        "{{ index = \"a\", marker = \"sys_platform == 'linux' or sys_platform == 'win32'\" }}",
        '{{ index = "b", marker = "sys_platform == \'darwin\'" }}',
        '[{{ index = "a", marker = "python_version < \'3.12\'" }}, '
        '{{ index = "b", marker = "python_version >= \'3.12\'" }}]',
    ]
    lines.append("[tool.uv]")
    lines += choose([[], ['override-dependencies = ["pillow<10"]']])
    lines += [f"sources.{name} = {choose(sources).format()}" for name in NAMES if choose([0, 1])]
    for number, index in enumerate("ab", 1):
        pins = [f"{name}==0.{number}" + " pillow>=10" * (name == "six") for name in NAMES]
        url = write_index(folder / index, *pins)
        lines += ["[[tool.uv.index]]", f'name = "{index}"', f'url = "{url}"']
        lines += choose([["explicit = true"], ["explicit = true"], []])
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(14))
def test_a_pyproject_resolves_as_uv_resolves_it(pick, pypi, tmp_path, seed):
    ours = pick(
        write_random_project(tmp_path, random.Random(seed).choice), "pyproject.toml", python=PYTHON
    )
    argv = [find_uv_bin(), "pip", "compile", "pyproject.toml", "--python-version", PYTHON]
    argv += ["--default-index", pypi.url + "/simple", "--no-annotate", "--no-header", "--no-cache"]
    done = subprocess.run([*argv, "--no-python-downloads"], capture_output=True, text=True)
    if done.returncode:
        assert ("No solution" in done.stderr, ours.error.code) == (True, "no-solution")
        return
    theirs = dict(line.split("==") for line in done.stdout.split())
    names = [*NAMES, *{"pillow"} & theirs.keys()]
    assert get_versions(ours, *names) == list(map(theirs.get, names))


def test_a_workspaces_member_is_its_folder_and_never_pypis(pick, tmp_path):
    Path("libs/six").mkdir(parents=True)
    Path("libs/six/pyproject.toml").write_text('project = { name = "six", version = "0.0.1" }')
    text = (
        'project = { name = "p", dependencies = ["six"] }|[tool.uv]|workspace.members = ["libs/*"]'
    )
    result = pick(text + "|sources.six.workspace = true", "pyproject.toml")
    assert get_versions(result, "six") == [None]
    assert "libs/six/pyproject.toml" in result.stack.files


def test_uvs_exclude_newer_is_the_date(pick):
    text = (
        'project = { name = "p", dependencies = ["einops"] }|tool.uv.exclude-newer = "2023-06-01"'
    )
    assert get_versions(pick(text, "pyproject.toml"), "einops") == ["0.4.1"]


def test_a_locked_torch_holds_though_only_an_extra_names_it(pick):
    Path("pyproject.toml").write_text(
        'project = { name = "p", optional-dependencies.a = ["torch"] }'
    )
    entry = '[[package]]|name = "torch"|version = "2.4.1+cu121"|source.registry = "{}/cu121"'
    result = pick(entry.format(torch_index.DEFAULT_MIRROR), "uv.lock")
    assert result.stack.packages["torch"] == "2.4.1+cu121"
