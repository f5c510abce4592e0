from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wslcuda import UsageError
from wslcuda.inputs import requirements_txt, uv_project
from wslcuda.settings import sources

TEXT = """\
# For the paper.
-f https://download.pytorch.org/whl/cu117/torch_stable.html
torch==1.13.1+cu117 # pinned
six==1.16.0 \\
    --hash=sha256:ab

-r more.txt
-e git+https://example.invalid/x.git#egg=x
"""
LINES = (
    "torch==1.13.1+cu117",
    "six==1.16.0 --hash=sha256:ab",
    "Pillow>=9",
    "-e git+https://example.invalid/x.git#egg=x",
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_is_read_as_pip_reads_it(encoding, ending):
    Path("sub").mkdir()
    Path("sub/r.txt").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    Path("sub/more.txt").write_text("Pillow>=9\n--requirement r.txt")
    lines, series = requirements_txt.read([], ["sub/r.txt"])
    assert (tuple(lines), series) == (LINES, "11.7")
    assert lines["Pillow>=9"] == "sub/more.txt, line 1"


def test_a_folder_counts_from_its_file(tmp_path):
    Path("a b").mkdir()
    Path("a b/r.txt").write_text("-e .[dev]\n./vendor")
    base = (tmp_path / "a b").as_uri()
    assert tuple(requirements_txt.read([], ["a b/r.txt"])[0]) == (
        f"-e {base}[dev]",
        f"{base}/vendor",
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--extra-index-url https://example.invalid/simple", "--pypi-mirror"),
        ("--trusted-host example.invalid", "--trusted-host is not followed"),
        ("x @ https://me:s3cret@example.invalid/x.whl", "has a login"),
        ("Pillow=9.1.1", "line 1: 'Pillow=9.1.1' is not a requirement"),
        ("-r absent.txt", "cannot read absent.txt"),
        ("x" * (requirements_txt.MAX_BYTES + 1), "larger than 4 MiB"),
    ],
    ids=lambda line: line[:20],
)
@pytest.mark.promise("Requirements |")
def test_what_cannot_be_followed_is_named(line, message):
    Path("r.txt").write_text(line)
    with pytest.raises(UsageError, match=message) as raised:
        requirements_txt.read([], ["r.txt"])
    assert "s3cret" not in str(raised.value)


@given(st.text("torch=<>1.+-e@ ;[]'\"/:\\#\n\0é", max_size=20))
def test_any_spec_is_one_line_or_a_usage_error(spec):
    try:
        lines, _ = requirements_txt.read([spec], [])
    except UsageError:
        return
    for line in lines:
        assert line.isprintable()
        requirements_txt.parse_line(line)


def test_lists_in_a_file_and_a_variable(monkeypatch):
    Path("wslcuda.yml").write_text(
        "cuda: [11.7, cu116, 11-7]\nwith: [a, 'b>1,<2']\npackages: vision"
    )
    request = sources.gather({})
    assert (request.cuda, request.extra_toolkits) == ("11.7", ("11.6",))
    assert (request.with_, request.packages) == (("a", "b>1,<2"), ("torch", "torchvision"))
    monkeypatch.setenv("WSLCUDA_WITH", "c")
    assert sources.gather({"cuda": "12.4"}).extra_toolkits == ()
    assert sources.gather({}).with_ == ("c",)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"conda": "a", "venv": "~/b"}, "--conda cannot go with --venv"),
        ({"conda": "a b"}, "an environment's name"),
        ({"cuda": ["11.7", "11.6"], "no_system": True}, "needs apt"),
        (
            {"cuda": "11.7", "local_installer": "/cuda-repo-wsl-ubuntu-11-6-local_1.deb"},
            "for CUDA 11.6",
        ),
        ({"wheel": "torch (1).whl"}, "not a wheel's name"),
        ({"torch": "none", "with_": "six"}, "needs an environment"),
        ({"packages": "torchtext"}, "one of torch, "),
        ({"libtorch_debug": True}, "needs --libtorch"),
    ],
)
def test_settings_that_do_not_go_together(settings, message):
    with pytest.raises(UsageError, match=message):
        sources.gather(settings)


def test_a_login_in_a_wheels_url_is_kept_apart():
    request = sources.gather(
        {"wheel": f"https://me:s3cret@a.invalid/x-1-py3-none-any.whl#sha256={'a' * 64}"}
    )
    assert request.logins[0][1:] == ("me", "s3cret")
    assert "s3cret" not in request.format_command() + repr(request)


@pytest.mark.parametrize(
    "lock", ['name = "torch"\nversion = 1', 'name = "torch"\n= =', 'name = "six"']
)
def test_a_uv_lock_without_a_readable_torch_is_no_project(lock, tmp_path):
    Path("pyproject.toml").touch()
    Path("uv.lock").write_text("[[package]]\n" + lock)
    assert uv_project.find(tmp_path) is None


def test_what_is_typed_outranks_a_stored_setting_that_it_excludes():
    Path("wslcuda.yml").write_text("cudnn: true\nvenv: .venv")
    assert sources.gather({"no_system": True}).cudnn is None
    assert sources.gather({"conda": "paper"}).venv is None
    Path("wslcuda.yml").write_text("conda: paper")
    assert sources.gather({"venv": "~/a"}).conda is None


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("name: paper\nchannels:\n", "--conda"),
        ("# platform: linux-64\npytorch=2.0.1=py3.10_cuda11.7_0\n", "--conda"),
        ("@EXPLICIT\n", "--conda"),
        ("torch==2.1.0 --index-url https://a.invalid/whl/cu118\n", "a line of its own"),
    ],
)
def test_a_line_in_another_tools_way_is_named_as_such(tmp_path, text, hint):
    (tmp_path / "r.txt").write_text(text)
    with pytest.raises(UsageError, match=hint):
        requirements_txt.read([], ["r.txt"])
