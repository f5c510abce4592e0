"""The user's mirrors, pip and rules stand."""

import pytest

from tests.lab import conda, states
from tests.lab.host import HOME, USER
from tests.lab.states import state
from tests.scenarios import builds
from tests.scenarios.cli import QUICKLY, VENV, items, python, refused, settled, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

ALONE = "--cuda 11.7 --no-system --no-gpu-check"
# A mirror of PyPI, as far as these tests need one, with a package that PyPI lacks.
MAKE_MIRROR = f"""
mkdir -p /tmp/pypi; cd /tmp/pypi
{VENV}/bin/pip wheel -q --no-deps ~/modern
{VENV}/bin/pip download -q pip ninja 'numpy<2' 'setuptools<70' wheel typing-extensions lit requests
for file in *.whl; do
    name=$(echo "${{file%%-*}}" | tr A-Z_ a-z-); mkdir -p $name
    echo "<a href='../$file'>$file</a>" >> $name/index.html
done
"""
SERVE_MIRROR = """
setsid python3 -B /src/tests/lab/server.py /tmp/pypi >/tmp/port 2>/tmp/requests </dev/null &
while [ ! -s /tmp/port ]; do sleep 0.1; done; echo http://127.0.0.1:$(cat /tmp/port)
"""


@state(states.wsl)
def installed(host):
    """Return what `up -v` printed, for a user whose pip refuses to work outside a venv."""
    host.write(f"{HOME}/.config/pip/pip.conf", "[global]\nrequire-virtualenv = true\n", USER)
    builds.write_packages(host)
    done = host.attempt(f"PIP_REQUIRE_VIRTUALENV=true /src/run up --yes --cuda 11.7 {QUICKLY} -v")
    assert done.returncode == 0, done.stderr
    return done.stderr


@state(installed)
def with_a_mirror(host):
    host.run(MAKE_MIRROR)


@pytest.fixture
def host(start):
    return start(installed)


def test_the_wheels_are_fetched_while_apt_works(host):
    reasons = installed.result.partition("were not fetched ahead")[2]
    if "GiB free" not in reasons:  # It takes a roomy disk.
        assert reasons == ""
        # Once for the plan, which reads its metadata, and once ahead. The role takes uv's copy.
        assert host.root("grep -c 'GET.*/torch-2.0.1.* 200' /var/log/lab-requests") == "2\n"


def test_a_prefetch_that_fails_says_so(host):
    host.run("cd ~/.cache/wslcuda; rm -rf prefetch; touch prefetch")
    done = host.attempt(f"/src/run up --yes --cuda 12.4 {QUICKLY} -v; rm ~/.cache/wslcuda/prefetch")
    assert (done.returncode, "were not fetched ahead" in done.stderr) == (0, True), done.stderr


def test_a_further_package_builds_with_tools_newer_than_the_environments(host):
    settled(host, f"up {ALONE} --with {HOME}/modern")
    host.run(f"{VENV}/bin/pip uninstall -qy modern")


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_setup_py_that_imports_torch_builds(host, installer):
    settled(host, f"up {ALONE} --installer {installer} --with {HOME}/ext")
    assert python(host, "from importlib.metadata import version; print(version('ext'))") == "1"


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_failed_build_shows_how_it_ended(host, installer):
    host.run("echo 'import absent' > ext/setup.py")
    report = wslcuda(host, f"up --yes {ALONE} --installer {installer} --with {HOME}/ext", 1)
    assert report["error"]["evidence"][-1] == "ModuleNotFoundError: No module named 'absent'"


@pytest.mark.parametrize("version", ["23.0.1", "25.2", "25.3"])
def test_the_guard_holds_with_an_older_pip(host, version):
    host.run(f"{VENV}/bin/pip install -q pip=={version}")
    builds.assert_builds_work(host, VENV)


@pytest.fixture
def mirrored(start):
    """Return a host, and the URL of its own mirror of PyPI."""
    host = start(with_a_mirror)
    return host, host.run(SERVE_MIRROR).strip()


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".config/uv/uv.toml", '[[index]]\nurl = "{}"\ndefault = true\n'),
        (".pip/pip.conf", "[global]\nindex-url = {}\n"),
    ],
)
def test_a_configured_mirror_is_shown_and_used(mirrored, path, text):
    host, mirror = mirrored
    host.write(f"{HOME}/{path}", text.format(mirror.replace("://", "://ci:secret@")), USER)
    report = settled(host, f"up {ALONE} --venv ~/mirrored --with modern==1")
    assert (items(report, "use index"), "secret" in str(report)) == ([mirror], False)
    assert python(host, "import lit, requests", f"{HOME}/mirrored") == ""
    assert host.attempt("grep -r secret ~/.local/state ~/mirrored/wslcuda").returncode == 1


def test_a_typed_mirror_is_kept_until_it_is_dropped(mirrored):
    host, mirror = mirrored
    typed = "--pypi-mirror " + mirror.replace("://", "://ci:secret@")
    settled(host, f"up {ALONE} --venv ~/mirrored {typed}")
    assert items(settled(host, f"up {ALONE} --with modern==1"), "use index") == [mirror]
    assert host.attempt("grep -r secret ~/.local/state ~/mirrored/wslcuda").returncode == 1
    settled(host, f"up {ALONE} --with six --pypi-mirror none")
    assert items(wslcuda(host, f"plan {ALONE} --with toml"), "use index") == []


def test_a_dependency_that_no_index_has_is_refused_before_any_change(mirrored):
    host, mirror = mirrored
    host.run("cp -r /lab/torch/whl /tmp/bare; rm -r /tmp/bare/cu117/triton")
    words = f"--venv ~/none --torch-mirror file:///tmp/bare --pypi-mirror {mirror}"
    assert "triton" in str(refused(host, f"up --yes {ALONE} {words}", "no-solution")["evidence"])


@pytest.mark.parametrize("installer", ["uv", "pip"])
@pytest.mark.parametrize("layout", ["flat", "proxy"])
def test_a_torch_mirror_of_another_layout(mirrored, layout, installer):
    host, mirror = mirrored
    host.run("""
        mkdir -p /tmp/pypi/flat/cu117; cp /lab/torch/whl/cu117/*.whl /tmp/pypi/flat/cu117
        ln -sfn /lab/torch/whl/cu117 /tmp/pypi/proxy
    """)
    words = (
        f"--installer {installer} --torch-mirror {mirror}/{layout} --venv ~/{layout}-{installer}"
    )
    assert settled(host, f"up {ALONE} {words}")["stack"]["packages"]["torch"] == "2.0.1+cu117"


def test_a_python_too_old_for_uvs_wheel_still_gets_uv(start):
    host = start(states.wsl)
    host.copy_in(conda.folder("python=3.7"), "/opt/old")
    code = (
        "import sys; sys.path.insert(0, '/src');"
        "from plugins.module_utils.installers import uv_download;"
        "print(uv_download.ensure('/tmp/home'))"
    )
    assert host.run(f'$(/opt/old/bin/python -Bc "{code}") --version').startswith("uv 0.")
