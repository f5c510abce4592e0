"""Each format of a project's files, as people save it."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.markers import Marker

from wslcuda import UsageError
from wslcuda.inputs import poetry, project, reader, requirements_txt, specs
from wslcuda.settings import sources

REQUIREMENTS = """\
# For the paper.
-f https://download.pytorch.org/whl/cu117/torch_stable.html
torch==1.13.1+cu117 # pinned
six==1.16.0 \\
    --hash=sha256:ab

-r "more of it.txt"
-c limits.txt
--no-binary=opencc --pre
-e git+https://example.invalid/x.git#egg=x
"""
ENVIRONMENT = """\
name: paper
channels: [pytorch]
dependencies:
  - python=3.8.5
  - pytorch::pytorch=2.0.0=py3.8_cuda11.7_cudnn8_0
  - _libgcc_mutex=0.1=main
  - librosa >= 0.9, <1
  - pyyaml=6.0=py38h7f8727e_1
  - gdk-pixbuf=2.42=h5eee18b_0
  - imagecodecs==2022.8.8
  - pip:
    - imagecodecs==2022.9.26
  - pip: [einops]
"""
PEP_621 = """\
[project]
name = "Paper"
requires-python = ">=3.9"
dependencies = [
    "torch==2.3.1",
    "clip",
]
optional-dependencies = { train = ["timm"], all = ["paper[train]"] }

[dependency-groups]
lint = ["ruff", { include-group = "dev" }]
dev = ["pytest", { include-group = "lint" }]

[tool.uv.sources]
clip = { git = "https://example.invalid/clip", rev = "v1" }
torch = [{ index = "cpu", marker = "sys_platform == 'darwin'" }, { index = "gpu" }]

[[tool.uv.index]]
name = "cpu"
url = "https://download.pytorch.org/whl/cpu"
explicit = true

[[tool.uv.index]]
name = "gpu"
url = "https://download.pytorch.org/whl/cu118"
explicit = true
"""
POETRY = """\
[tool.poetry.dependencies]
python = "~3.10"
torch = "^2.1"
timm = { version = "0.9.12", optional = true }
triton = { version = "*", platform = "linux", python = "<3.12" }

[tool.poetry.extras]
train = ["timm"]
"""


def read(files=(), **settings):
    for name, text in dict(files).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return project.read(sources.gather(settings))


def texts(lines):
    return [line.text for line in lines]


@pytest.fixture(
    params=[("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")], ids=str
)
def save(request):
    encoding, ending = request.param
    return lambda text: text.replace("\n", ending).encode(encoding)


def test_a_requirements_file_is_read_as_pip_reads_it(save):
    files = {
        "sub/r.txt": save(REQUIREMENTS),
        "sub/more of it.txt": "Pillow>=9\n--requirement r.txt",
        "sub/limits.txt": "numpy<2",
    }
    declared = read(files, requirement="sub/r.txt")
    assert texts(declared.lines) == [
        "torch==1.13.1+cu117",
        "six==1.16.0 --hash=sha256:ab",
        "Pillow>=9",
        "x @ git+https://example.invalid/x.git#egg=x",
    ]
    assert [line.source for line in declared.lines[1:3]] == [
        "sub/r.txt, line 4",
        "sub/more of it.txt, line 1",
    ]
    assert (texts(declared.constraints), declared.torch_index.series) == (["numpy<2"], "11.7")
    assert (declared.no_binary, declared.allows_prereleases) == (["opencc"], True)


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("-e .[dev]", "-e HERE[dev]"),
        ("-e file:.", "-e HERE"),
        ("ops @ ./ops", "ops @ HERE/ops"),
        ("submodules/simple-knn", "HERE/submodules/simple-knn"),
        ("foo-1.0-py3-none-any.whl", "HERE/foo-1.0-py3-none-any.whl"),
        (
            "git+https://a.invalid/b ; os_name=='posix'",
            'git+https://a.invalid/b ; os_name == "posix"',
        ),
        ("six==${SIX}", "six==1.16.0"),
        ("six @ file:///tmp/build/80754af9/six_1644875935023/work", "six"),
    ],
)
def test_a_path_counts_from_the_working_folder(line, meaning, tmp_path, monkeypatch):
    monkeypatch.setenv("SIX", "1.16.0")
    Path("foo-1.0-py3-none-any.whl").touch()
    declared = read({"requirements/dev.txt": line}, requirement="requirements/dev.txt")
    assert texts(declared.lines) == [meaning.replace("HERE", tmp_path.as_uri())]


def test_only_pytorchs_own_index_is_taken_for_it():
    url = "https://example.invalid/llama-cpp-python/whl/cu121"
    declared = read({"r.txt": f'--extra-index-url "{url}"\nsix'}, requirement="r.txt")
    assert (declared.torch_index, [index.url for index in declared.indexes]) == (None, [url])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.txt", "--target /etc", "no such option: --target"),
        ("r.txt", "x @ https://me:s3cret@example.invalid/x.whl", "has credentials"),
        ("r.txt", "-i https://example.invalid/${TOKEN}/simple", "neither a version nor a path"),
        ("r.txt", "Pillow=9.1.1", "line 1: 'Pillow=9.1.1' is not a requirement"),
        ("r.txt", "pytorch==1.13.1", "Write torch instead"),
        (
            "r.txt",
            "torch==2.1.0 --index-url https://a.invalid/whl/cu118",
            "name it with --torch-mirror",
        ),
        ("r.txt", "six --hash=md5:ab", "is not a requirement"),
        ("r.txt", "Package Version\n------- ---\nsix 1.16.0", "pip freeze"),
        ("r.txt", "# Name Version Build\nsix 1.16.0 pyhd3eb1b0_1", "conda env export"),
        ("r.txt", "--require-hashes\nsix==1.16.0 --hash=ab", "is not a requirement"),
        ("r.txt", "-r absent.txt", "cannot read absent.txt"),
        ("r.txt", "x" * (reader.MAX_BYTES + 1), "larger than 4 MiB"),
        ("r.txt", "six\n" * 2001, "over 2000 requirements"),
        ("e.yml", "dependencies:\n- &a [x, x]\n- [*a, *a]", "a list within the list"),
        ("e.yml", "dependencies:\n  python=3.10\n  pytorch=2.1.2", "with a dash"),
        ("e.yml", "dependencies:\n- pip:\n    six\n    einops", "with a dash"),
        ("e.yml", "dependencies: " + "[" * 100, "more than 20 levels"),
        ("e.yml", "dependencies:\n- a\n b: c", "not valid YAML at line 3"),
        ("p.toml", "a = " + "[" * 100_000, "nested too deeply|not valid TOML"),
        ("p.toml", "[project]\ndependencies = 'torch'", r"\$.project.dependencies"),
        ("setup.py", "setup(install_requires=open('r').readlines())", "runs no setup.py"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_followed_is_named(name, text, message, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret")
    with pytest.raises(UsageError, match=message) as raised:
        read({name: text}, requirement=name)
    assert "s3cret" not in str(raised.value)


@given(st.text("torch=<>1.+-e@ ;[]'\"/:\\#\n\0é", max_size=20))
def test_any_spec_is_one_line_or_a_usage_error(spec):
    try:
        lines = read(with_=spec).lines
    except UsageError:
        return
    for line in lines:
        assert line.text.isprintable()
        requirements_txt.parse_line(line.text)


def test_a_conda_file_is_translated(save):
    declared = read({"environment.yml": save(ENVIRONMENT)}, path=".")
    assert texts(declared.lines) == [
        "torch==2.0.0",
        "librosa>=0.9,<1",
        "pyyaml==6.0",
        "imagecodecs==2022.9.26",
        "einops",
    ]
    assert (texts(declared.pythons), declared.torch_index.series) == (["python==3.8.*"], "11.7")
    assert list(map(str, declared.only_in_conda)) == ["environment.yml, line 9: gdk-pixbuf==2.42"]


@pytest.mark.parametrize(
    "text",
    [
        "# platform: linux-64\nzlib=1.2.13=h5eee18b_0\npy-opencv=4.6.0=py39_1\nsix=1.16.0=pypi_0\n",
        "@EXPLICIT\nhttps://a.invalid/py-opencv-4.6.0-py39_1.conda\nb/six-1.16.0-py_0.tar.bz2#ab\n",
    ],
)
def test_condas_exports_are_read(text, save):
    declared = read({"spec.txt": save(text)}, requirement="spec.txt")
    assert texts(declared.lines) == ["opencv-python==4.6.0.*", "six==1.16.0"]


def test_a_pyproject_gives_its_extras_groups_and_sources(save):
    declared = read({"pyproject.toml": save(PEP_621)}, path=".", extra=["all", "dev"])
    assert sorted(texts(declared.lines)) == [
        "clip @ git+https://example.invalid/clip@v1",
        "pytest",
        "ruff",
        "timm",
        "torch==2.3.1",
        "torch==2.3.1 ; (sys_platform == 'darwin')",
    ]
    assert declared.lines[0].source == "pyproject.toml, line 5"
    assert (texts(declared.pythons), declared.torch_index.series) == (["python>=3.9"], "11.8")
    with pytest.raises(UsageError, match="There are all, dev, lint, train"):
        read(path=".", extra="gpu")


def test_poetrys_table_is_translated():
    declared = read({"pyproject.toml": POETRY}, path=".", extra="train")
    assert texts(declared.lines) == [
        "torch>=2.1,<3",
        "triton ; python_version < '3.12' and sys_platform == 'linux'",
        "timm==0.9.12",
    ]
    assert texts(declared.pythons) == ["python<3.11,>=3.10"]


@pytest.mark.parametrize(
    ("constraint", "specifier"),
    [
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0.3", ">=0.0.3,<0.0.4"),
        ("~1", ">=1,<2"),
        ("1.*", "==1.*"),
        ("1.0.0-rc1", "==1.0.0-rc1"),
        ("^1.0.0-beta.1", ">=1.0.0-beta.1,<2"),
        ("~3.8 || ~3.9", ">=3.8,<3.10"),
        ("<3.8 || >=3.10", "!=3.8.*,!=3.9.*"),
    ],
)
def test_poetrys_operators_mean_what_its_manual_says(constraint, specifier):
    assert poetry.translate_version(constraint) == specifier


@pytest.mark.parametrize(
    "files",
    [
        {"setup.cfg": "[options]\ninstall_requires =\n  torch==2.1.2  # why\n", "setup.py": ""},
        {"setup.py": "NEEDS = ['torch==2.1.2']\nraise SystemExit\nsetup(install_requires=NEEDS)"},
    ],
)
def test_a_package_is_installed_itself_after_what_it_lists(files, tmp_path):
    declared = read(files | {".python-version": "3.10.4\n"}, path=".")
    assert texts(declared.lines) == ["torch==2.1.2", "-e " + tmp_path.as_uri()]
    assert declared.lines[1].is_expanded
    assert texts(declared.pythons) == ["python==3.10.*"]


def test_a_folder_among_the_lines_brings_its_own_pins():
    declared = read({"lib/pyproject.toml": PEP_621}, with_="./lib[train]")
    assert {"torch==2.3.1", "timm"} <= set(texts(declared.lines))


def test_files_that_disagree_are_named_with_the_flag_for_the_other():
    declared = read({"a/Requirements.txt": "torch==2.1.0", "a/conda.yaml": ENVIRONMENT}, path="a")
    assert declared.files == ["a/Requirements.txt"]
    [warning] = declared.warnings
    assert "a/conda.yaml, line 5" in warning
    assert warning.endswith("-r a/conda.yaml")


def test_a_sole_file_elsewhere_is_found_and_several_are_not_guessed_at():
    files = {"inference/requirements.txt": "torch", "docs/requirements.txt": "sphinx"}
    assert read(files, path=".").files == ["inference/requirements.txt"]
    with pytest.raises(UsageError, match=r"several files .* -r "):
        read({"requirements/pt2.txt": "torch"}, path=".")


def test_a_folder_without_files_is_refused():
    with pytest.raises(UsageError, match="has no dependency file"):
        read(path=".")
    assert texts(read(path=".", with_="six").lines) == ["six"]
    with pytest.raises(UsageError, match="is not a folder"):
        read(path="11.7")


CLAUSES = st.sampled_from(
    [
        "python_version < '3.10'",
        "python_version >= '3.12'",
        "sys_platform == 'linux'",
        "'arm' not in platform_machine",
    ]
)
MARKERS = st.recursive(
    CLAUSES,
    lambda inner: st.builds(
        str.format, st.sampled_from(["{} and {}", "{} or {}", "({} or {})"]), inner, inner
    ),
    max_leaves=5,
)


@given(MARKERS, st.sampled_from(["3.9", "3.11", "3.12"]), st.booleans(), st.booleans())
def test_a_negated_marker_holds_exactly_where_the_marker_does_not(marker, python, linux, arm):
    here = {
        "python_version": python,
        "sys_platform": "linux" if linux else "win32",
        "platform_machine": "arm64" if arm else "x86_64",
    }
    assert Marker(specs.negate(marker)).evaluate(here) != Marker(marker).evaluate(here)


def test_poetrys_files_paths_and_included_groups_are_kept(tmp_path):
    text = """
        [tool.poetry.dependencies]
        w = { file = "w-1-py3-none-any.whl" }
        lib = { path = "/opt/lib", extras = ["gpu"] }
        [tool.poetry.group]
        test.dependencies = { pytest = "*" }
        dev.include-groups = ["Test"]
    """
    Path("w-1-py3-none-any.whl").touch()
    assert texts(read({"pyproject.toml": text}, path=".", extra="dev").lines) == [
        f"{tmp_path.as_uri()}/w-1-py3-none-any.whl",
        "file:///opt/lib[gpu]",
        "pytest",
    ]


def test_groups_go_by_their_normal_names_and_dynamic_extras_are_read():
    text = """
        project = { name = "p", dependencies = ["six"] }
        dependency-groups = { Test_A = ["pytest"], dev = [{ include-group = "test-a" }] }
        tool.setuptools.dynamic.optional-dependencies.gpu.file = "gpu.txt"
    """
    declared = read({"pyproject.toml": text, "gpu.txt": "timm"}, path=".", extra=["dev", "gpu"])
    assert sorted(texts(declared.lines)) == ["pytest", "six", "timm"]


def test_a_package_in_src_is_installed_beside_the_requirements(tmp_path):
    project = 'project = { name = "p", version = "1" }\nbuild-system.requires = []'
    files = {"requirements.txt": "six", "pyproject.toml": project, "src/p/__init__.py": ""}
    assert texts(read(files, path=".").lines) == ["six", "-e " + tmp_path.as_uri()]


@pytest.mark.parametrize(
    ("second", "setting", "is_installed"),
    [
        ("segment", "", False),
        ("utils", "", True),
        ("segment", "tool.setuptools.packages = ['models']", True),
        ("segment", "build-system.build-backend = 'hatchling.build'", True),
    ],
)
def test_a_project_that_setuptools_would_refuse_is_not_installed(second, setting, is_installed):
    project = 'project = { name = "p", dependencies = ["six"] }\nbuild-system.requires = []\n'
    files = {"pyproject.toml": project + setting, "models/a.py": "", f"{second}/b.py": ""}
    assert [text[:3] for text in texts(read(files, path=".").lines)] == ["six"] + [
        "-e "
    ] * is_installed


def test_no_number_of_other_files_hides_the_projects_own():
    for number in range(5000):
        Path(f"{number}.png").touch()
    declared = read({"requirements.txt": "torch==2.1.0", "environment.yml": ENVIRONMENT}, path=".")
    assert declared.files == ["requirements.txt"]
    assert "environment.yml, line 5" in declared.warnings[0]


def test_a_freeze_from_windows_leaves_its_own_packages_there():
    declared = read({"r.txt": "pywin32==306\nsix==1.16.0"}, requirement="r.txt")
    assert texts(declared.lines) == ["pywin32==306 ; sys_platform == 'win32'", "six==1.16.0"]


@pytest.mark.parametrize("spelled", [".", "-e .[dev]", "{}", "../B", "../link/", "file://{}"])
def test_a_project_is_the_same_however_its_folder_is_spelled(spelled, tmp_path, monkeypatch):
    (tmp_path / "B").mkdir()
    (tmp_path / "link").symlink_to("B")
    monkeypatch.chdir("B")
    assert sources.gather({"with_": spelled.format(Path.cwd())}).project_root == str(Path.cwd())
    assert sources.gather({"with_": ["../A", "six"]}).project_root is None
