from pathlib import Path

import pytest

from wslcuda import UsageError
from wslcuda.settings import sources
from wslcuda.solve.pins import uv_project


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
        ({"conda": "a", "from_": __file__}, "a snapshot holds nothing of --conda's"),
        ({"libtorch": "~/b", "from_": __file__}, "a snapshot holds nothing of --conda's"),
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
