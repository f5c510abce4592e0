"""What is installed comes from where the project says, and is what its lock says."""

import json

import pytest

from tests.lab.host import HOME, USER
from tests.lab.states import state
from tests.scenarios import common
from tests.scenarios.cli import python, refused, results, settled, wslcuda

pytestmark = pytest.mark.lab
full = pytest.mark.full

VENV, PRIVATE = f"{HOME}/paper/.venv", "http://localhost:8742"
UV = "SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt ~/.cache/wslcuda/uv-*/uv"
# A company's toml, whose name a stranger has on PyPI.
MAKE_WHEEL = """
import os, sys, zipfile
name, version, text = sys.argv[1:]
os.makedirs(f"index/{name}", exist_ok=True)
with zipfile.ZipFile(f"index/{name}/{name}-{version}-py3-none-any.whl", "w") as wheel:
    info = f"{name}-{version}.dist-info/"
    wheel.writestr(f"{name}.py", f"print({text!r})")
    wheel.writestr(info + "METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}")
    wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
    wheel.writestr(info + "RECORD", f"{name}.py,,")
"""
TIED = f"""
project = {{ name = "paper", version = "1", dependencies = ["toml", "six"] }}
tool.uv.sources.toml.index = "corp"
tool.uv.index = [{{ name = "corp", url = "{PRIVATE}", explicit = true }}]
"""
COMMIT = "git add -A; git -c user.name=dev -c user.email=dev@localhost commit -qm x"


@state(common.installed_on_path)
def with_index(host):
    host.write(f"{HOME}/wheel.py", MAKE_WHEEL, USER)
    host.run("mkdir paper; python3 -I wheel.py toml 0.0.1 private")


@pytest.fixture
def host(start):
    host = start(with_index)
    serve = "python3 -I -m http.server -b localhost -d index 8742"
    host.run(f"setsid {serve} >/dev/null 2>asked </dev/null &")
    host.run(
        "timeout 30 bash -c 'until : </dev/tcp/localhost/8742; do sleep 0.05; done' 2>/dev/null"
    )
    return host


def write(host, name, text):
    host.write(f"{HOME}/paper/{name}", text, USER)


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("requirements.txt", f"--index-url {PRIVATE}\ntoml\n", ""),
        pytest.param("pyproject.toml", TIED, "", marks=full),
        pytest.param("pyproject.toml", TIED, "--installer pip", marks=full),
        pytest.param(
            "requirements.txt",
            f"--extra-index-url {PRIVATE}\ntoml\nsix",
            "--installer pip",
            marks=full,
        ),
    ],
    ids=["index-url", "tied", "tied-pip", "extra-pip"],
)
def test_a_private_package_is_installed_after_consent_and_never_pypis(host, name, text, flags):
    write(host, name, text)
    refused(host, f"up paper --cuda 11.7 {flags}", "not-confirmed")
    assert host.run("cat asked") == ""
    report = settled(host, f"up paper --cuda 11.7 {flags}")
    assert report["stack"]["resolved"]["toml"] == "0.0.1"
    assert python(host, "import toml", VENV) == "private"


@full
def test_pypis_package_that_was_there_gives_way_to_the_private_one_of_its_version(host):
    write(host, "requirements.txt", "toml==0.10.2")
    settled(host, "up paper --cuda 11.7")
    host.run("python3 -I wheel.py toml 0.10.2 private")
    write(host, "requirements.txt", f"-i {PRIVATE}\ntoml==0.10.2")
    settled(host, "up paper")
    assert python(host, "import toml", VENV) == "private"


@full
def test_the_users_own_extra_index_needs_no_consent(host):
    host.write(f"{HOME}/.config/pip/pip.conf", f"[global]\nextra-index-url = {PRIVATE}", USER)
    write(host, "requirements.txt", "toml\nsix")
    assert wslcuda(host, "plan paper --cuda 11.7")["stack"]["resolved"]["toml"] == "0.0.1"
    settled(host, "up paper --cuda 11.7")
    assert python(host, "import toml, six", VENV) == "private"


@full
@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_file_is_held_to_its_hash(host, installer):
    digest = host.run("sha256sum index/toml/*").split()[0]
    write(host, "requirements.txt", f"-i {PRIVATE}\ntoml==0.0.1 --hash=sha256:{digest}")
    host.run("cp -r index good; python3 -I wheel.py toml 0.0.1 swapped")
    words = f"up paper --cuda 11.7 --installer {installer}"
    # This index lists no hashes, so only the install can tell.
    assert wslcuda(host, words + " --yes", 1)["error"]["code"] == "wrong-hash"
    assert host.attempt(f"{VENV}/bin/python -c 'import toml'").returncode
    host.run("cp -r good/toml index")
    settled(host, words)
    assert python(host, "import toml", VENV) == "private"


@full
def test_a_lock_holds_a_git_line_to_its_commit_and_needs_no_other_file(host):
    host.apt_install("git")
    host.write(f"{HOME}/dep/setup.py", "import setuptools; setuptools.setup(name='dep')", USER)
    host.run(f"cd dep; git init -q; echo 'print(1)' > dep.py; {COMMIT}")
    write(host, "requirements.txt", f"dep @ git+file://{HOME}/dep\nsix==1.15.0")
    settled(host, "up paper --cuda 11.7")
    wslcuda(host, "lock paper --yes")
    host.run(f"rm -r {VENV}; cd dep; echo 'print(2)' > dep.py; {COMMIT}")
    write(host, "requirements.txt", f"dep @ git+file://{HOME}/dep\nsix")
    for flags in ("", "--locked"):
        host.run(f"rm -rf {VENV}")
        settled(host, f"up paper {flags}")
        assert python(host, "import dep, six; print(six.__version__)", VENV) == "1\n1.15.0"

    write(host, "requirements.txt", "six==1.15.0")
    wslcuda(host, "lock paper")
    host.run(f"rm -r {VENV} paper/requirements.txt")
    settled(host, "up paper --locked")
    assert python(host, "import six; print(six.__version__)", VENV) == "1.15.0"


@full
def test_a_uv_project_ends_installed_and_checked_as_it_is_locked(host):
    picked = host.run("wslcuda pick --cuda 11.7 --python 3.11 --format pyproject")
    write(host, "pyproject.toml", picked)
    host.run(
        f"cd paper; {UV} add -q --no-sync six==1.15.0; sed -i s/six==1.15.0/six/ pyproject.toml"
    )
    report = settled(host, "up paper")
    assert (report["stack"]["venv"], results(report)["import six"]) == (VENV, "passed")
    code = "import six, torch; print(six.__version__, torch.__version__)"
    assert python(host, code, VENV) == "1.15.0 2.0.1+cu117"


@full
def test_a_token_in_a_url_is_shown_and_stored_nowhere(host):
    url = f"{PRIVATE}/toml/toml-0.0.1-py3-none-any.whl?token=s3cret"
    report = settled(host, f"up --with 'toml @ {url}'")
    assert "s3cret" not in json.dumps(report)
    assert host.attempt("grep -r s3cret .local .venvs/*/wslcuda").stdout == ""
