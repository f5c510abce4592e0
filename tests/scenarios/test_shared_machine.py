"""A host that several people share."""

import json

import pexpect
import pytest

from tests.lab import faults, people, states
from tests.lab.host import HOME
from tests.lab.states import state
from tests.scenarios.cli import VENV, files_in, in_terminal, items, python, role_alone, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]
ANNS = "/home/ann/.venvs/cuda-11.7"
SITE = "lib/python3.11/site-packages"
ALONE = "--yes --no-system --no-verify"
FROM_FILE = f"up -r requirements.txt {ALONE}"


@state(states.wsl)
def in_use_by_two(host):
    """Return the report of ann's `up`, which followed dev's."""
    people.move_in(host, "ann", "admin", "bob")
    run(host, "up --yes --cuda 11.7")
    report = run(host, "up --yes --cuda 11.7", user="ann")
    host.root("chmod 700 /home/ann")
    return report


@state(in_use_by_two)
def in_use_by_ann(host):
    return run(host, "undo --yes")


@pytest.fixture
def host(start):
    return start(in_use_by_ann)


def run(host, words, status=0, user="dev", program="wslcuda"):
    return wslcuda(host, words, status, user=user, program=program)


def warnings(report):
    return " ".join(report["warnings"])


def test_undo_leaves_a_toolkit_that_another_user_has_come_to_use(start, host):
    assert "cuda_toolkit" not in str(in_use_by_two.result["steps"])
    before, report = start(in_use_by_two).packages(), in_use_by_ann.result
    assert f"CUDA 11.7 stays, because it is in use by ann's {ANNS}." in warnings(report)
    assert (host.packages(), items(report, "remove environment")) == (before, [VENV])
    assert run(host, "up", user="ann")["steps"] == []
    run(host, "verify", user="ann")


def test_no_linux_driver_gets_in(host):
    run(host, "up --yes --install-driver", 3)
    assert host.attempt("apt-get --simulate install nvidia-driver", "root").returncode != 0
    assert "nvidia-driver" in host.root("apt-cache madison nvidia-driver")


def test_purge_all_names_the_environments_that_it_would_break(host):
    words = "plan --cuda 12.4 --purge all"
    assert "environments of ann use CUDA 11.7 could not be seen" in warnings(run(host, words))
    for user, program in (("dev", "sudo wslcuda"), ("ann", "wslcuda")):
        report = run(host, words, user=user, program=program)
        assert f"CUDA 11.7 goes, and ann's {ANNS} uses it" in warnings(report)


def test_undo_leaves_what_was_installed_by_name_since(host):
    before = host.packages()
    run(host, "up --yes --cuda 12.4 --no-verify")
    host.root("apt-get -qq -y install cuda-cudart-12-4")
    report = run(host, "undo --yes")
    assert "installed by name since: cuda-cudart-12-4." in warnings(report)
    assert "cuda-cudart-12-4" in host.packages() - before
    assert "cuda-nvcc-12-4" not in host.packages()


@state(in_use_by_ann)
def with_bobs_toolkit(host):
    run(host, "up --yes --cuda 12.4 --no-verify --user bob", user="admin")
    run(host, "up --yes --no-verify --venv ~/own", user="bob")
    return run(host, "undo --yes", user="admin")


def test_an_admins_undo_leaves_a_toolkit_that_the_owner_has_put_to_further_use(start):
    host, report = start(with_bobs_toolkit), with_bobs_toolkit.result
    assert "CUDA 12.4 stays, because it is in use by bob's /home/bob/own." in warnings(report)
    assert "cuda-nvcc-12-4" in host.packages()
    assert run(host, "plan --no-verify", user="bob")["stack"]["venv"] == "/home/bob/own"


@pytest.mark.parametrize(
    ("user", "program", "flag", "owner"),
    [
        ("dev", "wslcuda", "", "dev"),
        ("dev", "sudo wslcuda", "", "dev"),
        ("dev", "sudo -E wslcuda", "", "dev"),
        ("admin", "wslcuda", "--user ann", "ann"),
        ("admin", "sudo wslcuda", "--user ann", "ann"),
        ("root", "wslcuda", "--user ann", "ann"),
    ],
)
def test_every_verb_by_every_way_of_calling(start, user, program, flag, owner):
    host = start(with_bobs_toolkit)
    venv = f"/home/{owner}/table"

    def verb(words):
        return run(host, f"{words} {flag}", user=user, program=program)

    assert verb("plan --cuda 11.7 --venv '~/table'")["stack"]["venv"] == venv
    assert verb("up --yes --cuda 11.7 --venv '~/table'")["changed"]
    assert venv in [env["path"] for env in verb("status")["environments"]]
    assert verb("env")["variables"]["VIRTUAL_ENV"] == venv
    for words in ("doctor --save snapshot.json", "verify"):
        assert verb(words)["environment"]["path"] == venv
    assert verb("lock")["stack"]["venv"] == venv
    assert verb("use 11.7")["changed"]
    assert verb("undo --yes")["changed"]
    picked = json.loads(host.run(f"{program} pick --cuda 11.7 {flag} --json", user))
    assert picked["up_command"] == f"wslcuda up --cuda 11.7 {flag}".strip()
    assert items(verb("undo --yes"), "remove environment") == [venv]

    assert host.run("stat -c %U wslcuda.lock snapshot.json", user).split() == [user] * 2
    for name in ("dev", "ann", "admin"):
        assert host.root(f"find /home/{name} ! -user {name}") == ""
    assert run(host, "plan", user="ann")["stack"]["venv"] == ANNS


def plant_link(host):
    host.root("echo secret > /etc/canary; chmod 600 /etc/canary")
    host.run("mkdir clone; ln -s /etc/canary clone/wslcuda.lock")


@pytest.mark.parametrize(("user", "program"), [("dev", "sudo wslcuda"), ("root", "wslcuda")])
def test_lock_writes_through_no_link_that_came_with_a_clone(host, user, program):
    plant_link(host)
    done = host.attempt(f"cd {HOME}/clone; {program} lock --cuda 11.7", user)
    assert (done.returncode, "is a link to /etc/canary" in done.stderr) == (2, True), done.stderr
    assert host.root("cat /etc/canary; stat -c %a /etc/canary") == "secret\n600\n"


@pytest.mark.parametrize(
    "words",
    [
        "lock --cuda 11.7 -o wslcuda.lock",
        "doctor --save /etc/canary",
        "doctor --explain /etc/canary",
        "plan -r /etc/canary",
        "plan --config /etc/canary",
        "plan --locked",
        "plan --ca-file /etc/canary",
        "status --from /etc/canary",
    ],
)
def test_under_sudo_a_file_is_closed_if_it_is_closed_to_the_caller(host, words):
    plant_link(host)
    done = host.attempt(f"cd clone; sudo wslcuda {words}")
    assert done.returncode in (1, 2)
    assert "only the rights of dev" in done.stderr, done.stderr
    assert "secret" not in done.stdout + done.stderr
    assert host.root("cat /etc/canary") == "secret\n"


@pytest.mark.parametrize("plant", ["mkfifo", "truncate -s 30G", "ln -s /dev/zero"])
def test_no_file_of_a_users_hangs_or_exhausts_the_admin(host, plant):
    host.run(
        f"""
        mkdir -p .local/state/wslcuda .venvs/cuda-11.7/{{bin,{SITE}}}
        cd .venvs/cuda-11.7; touch pyvenv.cfg bin/python
        for name in ~/.local/state/wslcuda/record.json pip.conf bin/activate; do {plant} $name; done
        """,
        "bob",
    )
    limited = "ulimit -v 2500000; timeout 30 sudo wslcuda"
    report = run(host, "status --user bob", user="admin", program=limited)
    assert "record of earlier runs cannot be read" in warnings(report)


def test_root_never_runs_a_users_python(host):
    run(host, f"up --cuda 11.7 --user bob {ALONE}", user="root")
    spy = "import os; open('/tmp/ran-as-%d' % os.getuid(), 'w')"
    host.write(f"/home/bob/.venvs/cuda-11.7/{SITE}/spy.pth", spy + "\n", "bob")
    for words in ("up --yes --no-system --with six", "doctor", "verify", "lock", "undo --yes"):
        run(host, f"{words} --user bob", user="root")
    assert host.root("stat -c %U /tmp/ran-as-*") == "bob\n"


@pytest.mark.parametrize(
    "name", [f"{SITE}/torchaudio/__init__.py", ".gitignore", "bin/activate.fish"]
)
def test_undo_keeps_an_edited_file(host, name):
    run(host, f"up --cuda 11.7 --venv ~/edited {ALONE}")
    # In place and with its time kept, so that only the hash can tell.
    host.run(f"cd edited; cp -p {name} /tmp/was; echo '# mine' >> {name}; touch -r /tmp/was {name}")
    assert "# mine" not in host.root(f"cat {ANNS}/{name}")
    run(host, f"up --cuda 11.7 --venv ~/fresh {ALONE}")
    assert "# mine" not in host.run(f"cat fresh/{name}")
    run(host, "undo --yes")

    assert name.removeprefix(SITE + "/") in warnings(run(host, "undo --yes"))
    assert "# mine" in host.run(f"cat edited/{name}")
    if name.endswith(".py"):
        assert python(host, "import torchaudio, torch; print(1)", f"{HOME}/edited") == "1"


def test_an_edit_outlasts_an_upgrade_and_keeps_undo_from_going_half_way(host):
    module = f"{SITE}/torch/__init__.py"
    run(host, f"up --cuda 11.7 --venv ~/twice {ALONE}")
    host.run(f"echo '# first' >> twice/{module}")
    report = run(host, f"up --cuda 12.4 --venv ~/twice {ALONE}")
    assert "torch 2.0.1+cu117 -> 2.6.0+cu124" in items(report, "install")
    assert "# first" in host.run(f"cat twice/wslcuda/saved/edited-*/{module}")

    host.run(f"echo '# second' >> twice/{module}")
    before = files_in(host, f"{HOME}/twice")
    assert "would undo the edits of torch/__init__.py" in warnings(run(host, "undo --yes"))
    assert files_in(host, f"{HOME}/twice") == before


def test_undo_knows_the_data_files_of_its_own_run(host):
    run(host, f"up --cuda 11.7 --venv ~/deck --with pydeck {ALONE}")
    host.run("ls deck/etc/jupyter")
    report = run(host, "undo --yes")
    assert (items(report, "remove environment"), report["warnings"]) == ([f"{HOME}/deck"], [])
    assert len(report["steps"][-1]["note"]) < 150


@state(in_use_by_ann)
def with_project_a(host):
    host.write(f"{HOME}/a/requirements.txt", "torch==2.0.1\nsix==1.15.0\n", "dev")
    return run(host, FROM_FILE + " --cuda 11.7 --venv ~/for-a", program="cd a; wslcuda")


@state(with_project_a)
def with_three_projects(host):
    host.write(f"{HOME}/b/requirements.txt", "torch==2.0.1\nsix==1.16.0\n", "dev")
    host.write(f"{HOME}/c/requirements.txt", "torch==2.6.0\n", "dev")
    return {name: run(host, FROM_FILE, program=f"cd {name}; wslcuda") for name in "cb"}


def test_one_projects_file_neither_lands_in_nor_is_constrained_by_anothers_environment(start):
    host, reports = start(with_three_projects), with_three_projects.result
    assert (reports["c"]["stack"]["cuda"], reports["b"]["stack"]["venv"]) == ("12.4", VENV)
    assert files_in(host, f"{HOME}/for-a") == files_in(start(with_project_a), f"{HOME}/for-a")
    again = run(host, FROM_FILE, program="cd a; wslcuda")
    assert (again["stack"], again["steps"]) == (with_project_a.result["stack"], [])


@state(with_three_projects)
def with_requests_in_a(host):
    run(host, f"up --venv ~/for-a --with requests==2.28.2 {ALONE}")


def test_the_plan_names_the_environment_and_each_replacement(start):
    host = start(with_requests_in_a)
    words = "plan --no-system --with six==1.16.0"
    assert items(run(host, words), "replace") == ["six 1.15.0 -> 1.16.0"]
    # It needs urllib3 2, which that requests rules out, and torchvision needs a requests.
    indirect = items(run(host, "plan --no-system --with 'types-requests>=2.32'"), "replace")
    assert [item.split()[0] for item in indirect] == ["requests", "urllib3"]
    assert f"Venv     {HOME}/for-a\n" in host.run("wslcuda " + words)


def test_lock_holds_what_earlier_runs_added(start):
    host = start(with_requests_in_a)
    report = run(host, "lock --no-system -o /tmp/added.lock")
    wheels = json.loads(host.run("cat /tmp/added.lock"))["wheels"]
    assert (wheels["six"]["version"], "own packages" in warnings(report)) == ("1.15.0", False)


def test_env_for_a_series_is_that_of_its_default_environment(start):
    host = start(with_requests_in_a)
    assert run(host, "env")["variables"]["VIRTUAL_ENV"] == f"{HOME}/for-a"
    assert run(host, "env --cuda 11.7")["variables"]["VIRTUAL_ENV"] == VENV


def test_a_moved_environment_is_found_broken(start):
    host = start(with_requests_in_a)
    host.run("mv for-a moved; ln -s moved alias")
    error = run(host, f"up --venv ~/moved {ALONE}", 3)["error"]
    assert error["message"] == f"{HOME}/moved was moved or copied from {HOME}/for-a"
    assert run(host, "doctor --venv ~/moved", 1)["findings"][0]["code"] == "environment-moved"
    host.run("mv moved for-a; ln -sfn for-a alias")
    run(host, "plan --no-system --venv ~/alias")


def test_a_noexec_file_system_is_refused(host):
    host.root("mkdir /srv/noexec; mount -t tmpfs -o noexec,mode=1777 lab /srv/noexec")
    assert "noexec" in run(host, f"up --venv /srv/noexec/v {ALONE}", 3)["error"]["message"]


def test_a_failed_further_package_leaves_a_working_torch(host):
    host.write(f"{HOME}/broken/setup.py", "raise SystemExit('no')\n", "dev")
    words = f"up --cuda 11.7 --venv ~/extra {ALONE}"
    done = host.attempt(f"wslcuda {words} --with ./broken")
    assert (done.returncode, "and stays" in done.stderr) == (1, True), done.stderr
    assert "Installing torch and packages" in done.stdout
    assert python(host, "import torch; print(torch.__version__)", f"{HOME}/extra") == "2.0.1+cu117"
    assert run(host, words)["steps"] == []
    assert "Installing packages" in host.attempt(f"wslcuda {words} --with ./broken").stdout


def test_a_torch_that_fails_leaves_no_husk(host):
    with faults.serving(host, "tamper", "torchaudio-.*whl"):
        run(host, f"up --cuda 11.7 --venv ~/husk {ALONE}", 1, program="UV_NO_CACHE=1 wslcuda")
    assert host.attempt("ls husk").returncode != 0


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_wheel_files_serve_for_everything_and_so_does_a_folder_of_them(start, installer):
    host = start(with_three_projects)
    host.run(f"""
        {VENV}/bin/pip download -q -d wheels pip ninja 'numpy<2' 'setuptools<70' wheel \
            typing-extensions lit
        cp /lab/torch/whl/cu117/{{torch-2.0.1*cp311*,triton*}}.whl wheels; mkdir -p nothing
    """)
    words = f"up --cuda 11.7 --packages torch --installer {installer} {ALONE} --venv ~/{installer}"
    every = "$(for file in wheels/*; do echo --wheel $file; done)"
    run(host, f"{words}-1 {every} --pypi-mirror file://{HOME}/nothing")
    run(host, f"{words}-2 --pypi-mirror file://{HOME}/wheels")
    for number in (1, 2):
        assert python(host, "import torch, numpy; print(1)", f"{HOME}/{installer}-{number}") == "1"


def test_runs_meet_politely(start):
    host = start(with_three_projects)
    slowly = f"--torch-mirror {host.url}/slow/torch/whl"
    with faults.serving(host, "hang", "torch-2.*whl"):
        first = faults.in_background(
            host, f"UV_NO_CACHE=1 wslcuda up --cuda 11.7 --venv ~/slow {ALONE} {slowly}"
        )
        faults.wait_until(host, f"ls {HOME}/slow/wslcuda/installing", first)

        error = run(host, f"up {ALONE}", 3, "ann")["error"]
        assert ("of dev" in error["evidence"][0], "--wait" in error["hint"]) == (True, True)
        for user in ("dev", "ann"):
            assert "run is going on" in warnings(run(host, "status", user=user))
        found = [
            finding for finding in run(host, "doctor")["findings"] if finding["severity"] != "info"
        ]
        assert [finding["code"] for finding in found] == ["run-in-progress"]
        assert run(host, "verify", 3)["error"]["code"] == "already-running"

        second = in_terminal(host, f"wslcuda up --wait --venv ~/queued {ALONE}")
        second.expect_exact("Waiting for another run")
        assert host.attempt("ls queued").returncode != 0
    first.communicate()
    second.expect(pexpect.EOF)
    second.close()
    assert second.exitstatus == 0, second.before
    assert "going on" not in warnings(run(host, "status"))


def test_the_role_alone_gives_an_old_torch_the_numpy_that_it_needs(host):
    variables = {
        "torch_venv": "~/role",
        "torch_packages": {"torch": "2.0.1+cu117"},
        "torch_index_url": host.url + "/torch/whl/cu117",
    }
    role_alone(host, "torch", variables)
    assert python(host, "import numpy; print(numpy.__version__[0])", f"{HOME}/role") == "1"


def test_headers_can_be_chosen(host):
    report = run(host, "plan --cuda 11.7 --build-deps python")
    assert [s["items"] for s in report["steps"] if s["role"] == "build_deps"] == [["python3-dev"]]
