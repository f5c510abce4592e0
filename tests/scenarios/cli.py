"""Drive wslcuda in a lab host as its user would."""

import json
import shlex

import pexpect

from tests.lab.host import HOME

VENV = f"{HOME}/.venvs/cuda-11.7"
QUICKLY = "--no-gpu-check --no-build-deps"


def fleet(host, words, status=0, program="/src/run", **how):
    """Return the hosts of the JSON document by name, once the exit status is as expected."""
    done = host.attempt(f"{program} {words} --json", **how)
    assert done.returncode == status, done.stderr + done.stdout
    assert "Traceback" not in done.stderr
    document = json.loads(done.stdout)
    assert document["schema"] == 1
    return {report["name"]: report for report in document["hosts"]}


def wslcuda(host, words, status=0, **how):
    [report] = fleet(host, words, status, **how).values()
    return report


def settled(host, words, **how):
    """Return the report of an `up`, once it is sure that the same again has nothing to do."""
    report = wslcuda(host, words + " --yes", **how)
    assert report["changed"]
    assert wslcuda(host, words, **how)["steps"] == []
    return report


def in_terminal(host, script):
    program, *words = host.argv(script, terminal=True)
    return pexpect.spawn(program, words, encoding="utf-8", timeout=600, dimensions=(50, 120))


def roles(report):
    return list(dict.fromkeys(step["role"] for step in report["steps"]))


def items(report, action):
    return [item for step in report["steps"] if step["action"] == action for item in step["items"]]


def results(report):
    return {check["name"]: check["result"] for check in report["checks"]}


def fingerprint(host):
    """Return a hash that changes when any file that wslcuda could touch does."""
    places = (
        f"/etc /usr/local /usr/share/keyrings /var/lib /var/backups /var/tmp {HOME}/.venvs "
        f"{HOME}/.local"
    )
    return host.root(
        f"find {places} ! -type d -printf '%p %s %T@\\n' 2>/dev/null | sort | sha256sum"
    )


def refused(host, words, code, **how):
    before = fingerprint(host)
    report = wslcuda(host, words, 3, **how)
    assert (report["result"], report["error"]["code"], report["changed"]) == (
        "refused",
        code,
        False,
    )
    assert fingerprint(host) == before
    return report["error"]


def python(host, code, venv=VENV):
    """Return what the environment's Python prints, never activated."""
    return host.run(f"{shlex.quote(venv)}/bin/python -c {shlex.quote(code)}").strip()


def ansible(command):
    """Return a script that runs one of Ansible's programs, with the checkout as the collection."""
    return f"""
        mkdir -p ~/.ansible/collections/ansible_collections/wslcuda
        ln -sfn /src ~/.ansible/collections/ansible_collections/wslcuda/gpu
        LC_ALL=C.UTF-8 ~/.cache/wslcuda/run-*/bin/{command}
    """


def role_alone(host, role, variables):
    """Run one role, and return what ansible-playbook prints."""
    own = {"ansible_python_interpreter": "/usr/bin/python3"}
    play = {
        "hosts": "all",
        "gather_facts": False,
        "roles": ["wslcuda.gpu." + role],
        "vars": variables | own,
    }
    host.write("/tmp/role.json", json.dumps([play]))
    return host.run(ansible("ansible-playbook -i localhost, -c local /tmp/role.json </dev/null"))


def play_site(host, settings):
    """Return what site.yml prints, given the user's own settings and `settings`."""
    settings = json.loads(host.run("cat ~/.config/wslcuda/wslcuda.yml")) | settings
    variables = {f"wslcuda_{name}": value for name, value in settings.items()}
    variables["ansible_python_interpreter"] = "/usr/bin/python3"
    host.write("/tmp/vars.json", json.dumps(variables))
    words = "-i localhost, -c local -e @/tmp/vars.json"
    return host.run(ansible(f"ansible-playbook wslcuda.gpu.site {words} </dev/null"))


def system_state(host):
    """Return the packages with their marks, apt's configuration, and the toolkits."""
    places = "/etc/apt /etc/profile.d /usr/share/keyrings /usr/local/cuda* /etc/alternatives/cuda*"
    return host.root(f"""
        dpkg-query -W -f '${{db:Status-Abbrev}}${{Package}} ${{Version}}\\n' | grep -v '^.n'
        apt-mark -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts=/dev/null showmanual
        find {places} -printf '%p %m %u %l\\n' -type f -exec sha256sum {{}} + 2>/dev/null | sort
    """).splitlines()


def files_in(host, folder):
    """Return each file's hash, but for the notes that only grow."""
    notes = "-regex './wslcuda/\\(saved\\|journal\\|manifest.json\\|seen.json\\)'"
    found = f"find . -name __pycache__ -prune -o {notes} -prune -o -type f -exec sha256sum {{}} +"
    return host.run(f"cd {shlex.quote(folder)}; {found} | sort").splitlines()
