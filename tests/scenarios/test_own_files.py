"""What the user has put among wslcuda's files outlives `up`, `undo`, `remove` and `clean`."""

import pytest

from tests.lab.host import HOME, USER
from tests.scenarios import common
from tests.scenarios.cli import VENV, items, python, refused, settled, wslcuda
from tests.scenarios.test_rootless import ARCHIVES, TOOLKIT, UP, with_gcc

pytestmark = [pytest.mark.lab, pytest.mark.full]

SITE = "lib/python3.11/site-packages"
IN_PAPER = "up paper --no-system --cuda 11.7"
# As `tar` and `cp -p` leave them, and under names that look like wslcuda's own.
PLANTED = [
    "bin/activate_cluster.sh",
    "empty",
    "include/cudnn.h",
    "vendor/foo-1.0.dist-info/METADATA",
    "vendor/link",
    "wslcuda/notes.md",
]


def plant(host, folder):
    host.run(f"""
        cd {folder}; mkdir -p empty include wslcuda vendor/foo-1.0.dist-info; ln -s /etc vendor/link
        for name in {" ".join(PLANTED)}; do
            [ -e $name ] || {{ echo mine > $name; touch -d 2001-01-01 $name; }}
        done
    """)


def list_left(host, folder):
    return sorted(
        host.run(f"cd {folder}; find . ! -type d -printf '%P\\n' -o -empty -printf '%P\\n'").split()
    )


@pytest.mark.parametrize("last", ["undo --yes", "remove 12.4 --yes"])
def test_files_in_a_home_toolkit_outlive_its_repair_and_its_end(start, last):
    host = start(with_gcc)
    settled(host, ARCHIVES)
    plant(host, TOOLKIT)
    host.run(f"rm {TOOLKIT}/bin/nvcc")
    settled(host, ARCHIVES)
    assert set(PLANTED) < set(list_left(host, TOOLKIT))
    if last.startswith("undo"):
        wslcuda(host, last)
    kept = items(wslcuda(host, last), "keep")
    assert (
        list_left(host, TOOLKIT) == [name.removeprefix(TOOLKIT + "/") for name in kept] == PLANTED
    )
    settled(host, f"{UP} --rootless --cuda 12.4 --torch none --toolkit-from nvidia")
    assert set(PLANTED) < set(list_left(host, TOOLKIT))


def test_remove_keeps_each_edit_and_its_saved_copy_and_up_uses_the_folder_again(start):
    host, venv = start(common.on_path), f"{HOME}/paper/.venv"
    host.write(f"{HOME}/paper/requirements.txt", "six==1.15.0\n", USER)
    settled(host, IN_PAPER)
    host.run(f"echo '# mine' >> {venv}/{SITE}/six.py; sed -i s/15/16/ paper/requirements.txt")
    settled(host, IN_PAPER)
    plant(host, venv)
    [library] = host.run(f"cd {venv}; ls {SITE}/numpy/fft/*.so").split()
    host.run(f"cd {venv}; echo export DATA=1 >> bin/activate; rm -f {library}; echo x > {library}")
    wslcuda(host, "clean --yes --last-too")

    kept = items(wslcuda(host, f"remove {venv} --yes"), "keep")
    [saved] = [name for name in kept if name.endswith("/six.py")]
    assert list_left(host, venv) == kept == sorted([*PLANTED, "bin/activate", library, saved])
    assert host.run(f"tail -1 {venv}/{saved}") == "# mine\n"
    settled(host, IN_PAPER)
    assert python(host, "import six, numpy.fft; print(six.__version__)", venv) == "1.16.0"
    assert host.run(f"grep -rl 'export DATA=1' {venv}/bin {venv}/wslcuda")


def test_a_project_that_is_its_own_venv_loses_nothing(start):
    host = start(common.on_path)
    host.run("python3 -m venv --without-pip own; printf 'data\\n*\\n' > own/.gitignore")
    host.run("echo '# to do' > own/pip.conf")
    plant(host, "own")
    before = list_left(host, "own")
    settled(host, "up --no-system --cuda 11.7 --venv ./own")
    wslcuda(host, "remove ./own --yes")
    assert {name for name in before if not name.startswith(SITE)} <= set(list_left(host, "own"))
    assert host.run("grep -rl 'to do' own")
    assert "torch" not in host.run(f"ls own/{SITE} 2>/dev/null || true")


def test_links_to_other_disks_are_followed_and_a_job_behind_one_is_seen(start):
    host = start(common.on_path)
    host.write(f"{HOME}/paper/requirements.txt", "six\n", USER)
    host.run("mkdir -p disk/venv disk/uv; ln -s ~/disk/venv paper/.venv; ln -s paper link")
    host.run("rm -rf .cache/uv; ln -s ~/disk/uv .cache/uv")
    settled(host, IN_PAPER)
    host.write(f"{HOME}/job.py", "import time; time.sleep(99)", USER)
    pid = host.run(". paper/.venv/bin/activate; python job.py >/dev/null 2>&1 & echo $!").strip()
    assert f"pid {pid}" in refused(host, "remove link/.venv --yes", "in-use")["message"]
    host.run(f"kill {pid}")
    wslcuda(host, "remove paper/.venv --yes")
    assert host.run("find disk/venv ! -type d 2>/dev/null || true") == ""
    wslcuda(host, "clean --yes")
    assert host.run("readlink .cache/uv; find disk/uv -name six.py") == f"{HOME}/disk/uv\n"


def test_clean_takes_only_what_wslcuda_has_cached(start):
    host, archives = start(common.installed_on_path), "/var/cache/apt/archives"
    uv = "SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt ~/.cache/wslcuda/uv-*/uv"
    host.run(f"{uv} pip install -q --target theirs toml")
    settled(host, "up --with six")
    others = [f"{archives}/{name}_1_amd64.deb" for name in ("libcups2", "libcurl4", "libnvme1")]
    built = f"{HOME}/.cache/wslcuda/wheels/{'0' * 32}/a.whl"
    host.root(f"touch {' '.join(others)}")
    host.write(built, "x", USER)
    wslcuda(host, "clean --yes --keep-addons")
    assert host.run("find .cache/uv -name six.py -o -name tz.py").split("/")[-2:] == [
        "toml",
        "tz.py\n",
    ]
    assert host.run("find .cache/uv -name six.py") == ""
    host.run(f"{uv} pip install -q --offline --target again toml; ls {built} {' '.join(others)}")
    wslcuda(host, "clean --yes")
    assert host.attempt(f"ls {built}").returncode
    assert python(host, "import six; print(six.__name__)", VENV) == "six"


def test_a_moved_projects_kernel_goes_with_its_environment(start):
    host = start(common.on_path)
    host.write(f"{HOME}/paper/requirements.txt", "six\n", USER)
    settled(host, IN_PAPER + " --kernel")
    host.run("mv paper moved")
    wslcuda(host, "remove moved/.venv --yes")
    assert host.run("ls .local/share/jupyter/kernels") == ""


@pytest.mark.parametrize("name", [r"a\nb", "a:b", r"caf\xe9"])
def test_a_folder_whose_name_cannot_serve_is_refused_before_any_change(start, name):
    host = start(common.installed_on_path)
    inside = f"mkdir -p $'{name}'; cd $'{name}'; echo six > requirements.txt; wslcuda"
    done = host.attempt(f"{inside} up . --yes")
    assert (done.returncode in (2, 3), "[bad-setting]" in done.stderr) == (True, True), done.stderr
    assert [each["path"] for each in wslcuda(host, "status")["environments"]] == [VENV]
