"""What a project says beside its dependency file: its commands and its code."""

import json
import os
from pathlib import Path

import pytest
from wslcuda.target.base import shell

from wslcuda import UsageError
from wslcuda.inputs import project
from wslcuda.settings import sources
from wslcuda.target import Problem


def read(files, **settings):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return project.read(sources.gather({"path": ".", **settings}))


def list_inferred(declared):
    return [line.text for line in declared.lines if line.is_inferred]


def list_needs(code, more=None):
    declared = read({"main.py": code, **(more or {})})
    return [f"{need['module']} {need['name']}".strip() for need in declared.code["needs"]]


@pytest.mark.parametrize(
    ("code", "needs"),
    [
        ("import os, numpy as np\nx = np.float", ["numpy", "numpy float"]),
        ("from PIL import Image, ImageOps", ["PIL Image", "PIL ImageOps"]),
        ("try:\n import apex\nexcept ImportError: pass\nif x:\n import wandb", []),
        ("def export():\n import onnx", []),
        ("def main():\n import yaml\nif __name__ == '__main__':\n main()", ["yaml"]),
        ("import torch\nclass A(torch.nn.Module): pass", ["torch", "torch nn.Module", "torch nn"]),
        ("import torch\nx = torch.compile if new else None\ndef f(a: torch.Foo): pass", ["torch"]),
        ("import numpy as np\nnp.float = float\nx = np.float", ["numpy"]),
    ],
)
def test_only_what_is_certain_to_run_is_needed(code, needs):
    assert list_needs(code) == needs


@pytest.mark.parametrize(
    ("code", "files"),
    [
        (
            "import a.b",
            {"a/__init__.py": "", "a/b.py": "from .c import x", "a/c.py": "import yaml"},
        ),
        ("from a import b", {"src/a/__init__.py": "", "src/a/b.py": "import yaml"}),
        (
            "import sys\nsys.path.append('core')\nimport datasets",
            {"core/__init__.py": "", "core/datasets.py": "import yaml"},
        ),
        ("import toolbox", {"far/away/toolbox.py": "import yaml"}),
        ("import yaml", {"yaml/write_configs.py": "import numpy"}),
        ("import a\nimport b", {"a.py": "import b", "b.py": "import a, yaml"}),
    ],
)
def test_local_imports_are_followed_as_python_would(code, files):
    assert list_needs(code, files) == ["yaml"]


def test_a_module_becomes_a_package_only_by_a_table():
    code = "import cv2, hydra, clip, utils, nosuchmodule\nimport torch.utils.tensorboard"
    declared = read({"main.py": code})
    names = [line.name for line in declared.lines]
    assert names == ["opencv-python", "hydra-core", "clip", "tensorboard"]
    assert declared.lines[2].text.startswith("clip @ git+https://")
    assert declared.unknown_modules == dict.fromkeys(("utils", "nosuchmodule"), "main.py, line 1")


@pytest.mark.parametrize(
    "line",
    [
        "opencv-python-headless",
        "git+https://example.invalid/x/opencv-python.git@4",
        "--index-url https://example.invalid/simple\nsix",
        "six==1.16.0 --hash=sha256:ab",
    ],
)
def test_nothing_is_guessed_beside_another_provider_a_private_index_or_hashes(line):
    assert list_inferred(read({"main.py": "import cv2", "requirements.txt": line})) == []


@pytest.mark.parametrize(
    "readme",
    [
        "```bash\n$ pip install -U einops==0.7.0 \\\n  six  # Both.\n```",
        "Run `python -m pip install einops==0.7.0 six`.",
        "```console\n(my-env)[paper]$ pip install einops==0.7.0 six\n```",
        "```\n(py3.9) ann@box:~/paper$ pip install einops==0.7.0 six\n```",
        "```\nroot@4f1c:/app# pip install einops==0.7.0 six\n```",
        "    conda activate x && pip3 install 'einops==0.7.0' six",
        "Run `pip\xa0install\xa0einops==0.7.0 six`, as a web page has it.",
        "Run <pre>pip install einops==0.7.0 six</pre>",
        "\ufeff# Title\r\n\r\n```\r\npip install einops==0.7.0 six\r\n```\r\n",
        "See [how to install](docs/INSTALL.md#pip).",
    ],
)
def test_a_readmes_command_counts_however_it_is_shown(readme):
    page = "```\npip install einops==0.7.0 six\n```" if "INSTALL" in readme else ""
    declared = read({"README.md": readme, "docs/INSTALL.md": page, "main.py": "import einops, six"})
    assert list_inferred(declared) == ["einops==0.7.0", "six"]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("curl -L https://example.invalid/x | sh", "a pipe"),
        ("pip install einops==$VERSION", "a variable"),
        ("if [ -n x ]; then\npip install einops==0.1\nfi", "a branch"),
        ("pip install einops==0.1 # On macOS", "another platform"),
        ("pip install -i https://example.invalid/simple einops==0.1", "another index"),
    ],
)
def test_a_command_for_something_else_is_named_and_not_followed(text, why):
    declared = read({"install.sh": text, "main.py": "import einops"})
    assert list_inferred(declared) == ["einops"]
    assert [
        each for each in declared.warnings if "not followed: install.sh" in each and why in each
    ]


def test_a_readmes_own_name_and_optional_parts_are_left_out():
    readme = (
        "```\npip install pebble\npip install flash-attn\npip install wandb\npip install six\n```"
    )
    code = "import pebble, six\ndef log():\n import wandb, flash_attn"
    files = {"README.md": readme, "pebble/__init__.py": "", "main.py": code}
    assert list_inferred(read(files)) == ["wandb", "six"]
    assert list_inferred(read({"requirements.txt": "einops"})) == ["six"]


def test_the_entries_are_the_readmes_scripts_or_those_that_are_named():
    files = dict.fromkeys(("main.py", "tools/fit.py", "pkg/__main__.py", "other.py"), "import six")
    readme = "```\nCUDA_VISIBLE_DEVICES={GPU ID} torchrun -n 2 tools/fit.py\npython -m pkg\n```"
    assert read(files).entries == ["main.py"]
    assert read({"README.md": readme}).entries == ["tools/fit.py", "pkg/__main__.py"]
    assert read({}, entry="./other.py").entries == ["other.py"]
    with pytest.raises(UsageError, match="no script or notebook nowhere"):
        read({}, entry="nowhere.py")


@pytest.mark.parametrize("content", [b"print 'old'", b"x = '\xe9'", b"\0", b"(" * 9999])
def test_a_file_that_cannot_be_parsed_is_named_and_stops_nothing(content):
    declared = read({"main.py": "import odd, yaml", "odd.py": content})
    assert list_inferred(declared) == ["pyyaml"]
    assert "were not read: odd.py" in declared.warnings[0]


def test_a_notebook_and_cogs_file_are_read():
    cells = [{"cell_type": "code", "source": ["!pip install six==1.15.0\n", "import six, yaml"]}]
    cog = "build:\n  python_version: '3.8'\n  python_packages: [torch==1.10.0, pyyaml==5.4]"
    declared = read({"tour.ipynb": json.dumps({"cells": cells}), "cog.yaml": cog})
    assert list_inferred(declared) == ["pyyaml==5.4", "six==1.15.0"]
    advice = [line.text for line in declared.advice.lines + declared.advice.pythons]
    assert advice == ["torch==1.10.0", "python==3.8.*"]


def test_a_vendored_folders_list_is_not_the_projects_and_two_of_its_own_are_asked_about():
    assert read({"main.py": "import six", "vendor/requirements.txt": "einops"}).files == ["main.py"]
    os.remove("main.py")
    files = {f"{name}/{file}": "six" for name in "ab" for file in ("requirements.txt", "train.py")}
    with pytest.raises(UsageError, match=r"a/requirements\.txt, b/requirements\.txt"):
        read(files)
    assert read({}, entry="b/train.py").files == ["b/requirements.txt"]


def test_an_extension_is_built_only_if_a_script_needs_it():
    extension = "setup(name='k', ext_modules=[CUDAExtension('fast_k', [])])"
    declared = read({"main.py": "import six", "k/setup.py": extension})
    assert "--with ./k" in declared.warnings[0]
    assert read({"main.py": "import fast_k"}).lines[0].text == Path("k").absolute().as_uri()


def test_an_empty_submodule_stops_only_the_code_that_needs_it():
    os.mkdir("sub")
    files = {".gitmodules": '[submodule "s"]\n\tpath = sub\n'}
    on_path = "import sys\nsys.path.append('sub')\nimport "
    assert "git submodule update" in read(files | {"main.py": on_path + "six"}).warnings[0]
    with pytest.raises(Problem, match="submodule sub is empty"):
        read({"main.py": on_path + "blocks_of_sub"})


def test_an_absent_wheel_is_taken_by_its_name_unless_that_may_be_private():
    declared = read({"requirements.txt": "./flash_attn-2.7.3+cu12-cp310-cp310-linux_x86_64.whl"})
    assert declared.lines[0].text == "flash-attn==2.7.3"
    with pytest.raises(UsageError, match=r"there is no .*corp_lib"):
        read({"requirements.txt": "./corp_lib-1.0-py3-none-any.whl"})


def test_a_backends_own_list_is_left_to_the_install():
    text = "[build-system]\nrequires = []\n[project]\nname = 'p'\ndynamic = ['dependencies']"
    [line] = read({"pyproject.toml": text}).lines
    assert (line.text, line.is_expanded) == ("-e " + Path.cwd().as_uri(), False)


def test_imports_beyond_the_limit_are_named():
    files = {f"m{number}.py": f"import m{number + 1}" for number in range(70)}
    assert "m60.py (it is beyond" in read(files | {"main.py": "import m0"}).warnings[0]


@pytest.mark.parametrize(
    ("code", "uses"),
    [
        ("import numpy as np\ndef f(x):\n if x: return np.float", ["numpy.float"]),
        ("from PIL import Image\ndef f(): return Image.ANTIALIAS", ["PIL.Image.ANTIALIAS"]),
        ("import torch\ndef f(p): return torch.load(p)", ["torch.load"]),
        ("import torch\ndef f(p): return torch.load(p, weights_only=False)", []),
        ("import numpy as np\nnp.float = float\ndef f(): return np.float, np.float32", []),
    ],
)
def test_a_name_that_a_release_has_changed_is_noted_in_any_branch(code, uses):
    assert list(read({"main.py": code}).changed_uses) == uses


@pytest.mark.parametrize(
    ("init", "entries", "inferred"),
    [
        ("", ["p/bpe.py"], ["regex"]),
        ('"""Use it so:\nimport p.bpe\n"""\n__version__ = "1"', ["p/bpe.py"], ["regex"]),
        ("import einops", ["p/__init__.py"], ["einops"]),
    ],
)
def test_a_package_that_imports_nothing_is_checked_by_its_modules(init, entries, inferred):
    files = {"p/__init__.py": init, "p/bpe.py": "import regex", "p/_jax.py": "import jax"}
    declared = read(files | {"setup.cfg": "[metadata]\nname = p"})
    assert (declared.entries, list_inferred(declared)) == (entries, inferred)


def test_a_clone_that_cannot_be_dated_without_git_says_so(monkeypatch):
    files = {"main.py": "import six", ".git/HEAD": "ref: refs/heads/main"}
    assert read(files).warnings == []
    monkeypatch.setattr(shell, "build_environment", lambda *_: {"PATH": "/nowhere"})
    assert "git is not installed" in read(files).warnings[0]
    assert read(files, as_of="2022-01-01").warnings == []


def test_the_scripts_of_a_setup_cfg_are_entries():
    cfg = "[metadata]\nname = p\n[options.entry_points]\nconsole_scripts =\n  go = p.cli:main"
    files = {"setup.cfg": cfg, "p/__init__.py": "", "p/cli.py": "import yaml"}
    assert read(files).entries == ["p/cli.py"]


@pytest.mark.parametrize(
    ("step", "build"),
    [
        ("python lib/setup.py develop", ["", "lib/setup.py"]),
        ("cd lib && python setup.py build_ext --inplace", ["lib", "setup.py"]),
    ],
)
def test_a_build_in_place_is_planned_only_if_an_import_needs_what_it_writes(step, build):
    files = {"README.md": f"```\n{step}\n```", "lib/setup.py": "", "lib/__init__.py": ""}
    assert read(files | {"main.py": "import lib.core"}).code["builds"] == [build]
    assert read({"main.py": "import lib"}).code["builds"] == []


def test_two_projects_in_one_repository_are_asked_about():
    files = {f"{name}/requirements.txt": "six" for name in ("atari", "gym")}
    with pytest.raises(UsageError, match=r"atari/requirements\.txt, gym/requirements\.txt"):
        read(files | {"atari/run_it.py": "import six", "gym/experiment.py": "import yaml"})
    assert read({}, requirement="gym/requirements.txt").entries == ["gym/experiment.py"]


@pytest.mark.parametrize(
    ("steps", "folder"),
    [("cd lib", "/lib"), ("git clone https://example.invalid/lib.git && cd lib", "")],
)
def test_a_cd_leads_into_a_subfolder_unless_that_is_the_clones_own_name(steps, folder):
    files = {"setup.py": "", "lib/setup.py": "", "main.py": "import six"}
    declared = read(files | {"README.md": f"```\n{steps}\npip install -e .\n```"})
    assert any(line.text.endswith(Path.cwd().name + folder) for line in declared.lines)
    assert any(line.text.endswith("/lib") for line in declared.lines) == bool(folder)
