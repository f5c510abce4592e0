"""Cases for Windows and macOS, where the roles' work is called without Ansible.

Nothing here is recorded on those systems. The facts are a Linux host's, edited to what the probe's
code reports there, and the replies are made up.
"""

import json

from tests.lab.host import HOME

_WHY = "the facts are edited into those of {}, and the replies are made up."
_SYSTEMS = {
    "Windows": ("C:/Users/dev", "x86_64", "10", "C:/Python311/python.exe"),
    "macOS": ("/Users/dev", "aarch64", "14.5", "/opt/homebrew/bin/python3.11"),
}
_PASSED = {"name": "import torch", "result": "passed", "detail": "made up"}
_REPLIES = {
    "installers.index_config.observe": {"mirror": None, "extra": {}},
    "envs.venv.converge": {"added": ["torch"], "removed": []},
    "envs.libtorch.fetch_size": 1 << 30,
    "envs.libtorch.converge": {"added": ["libtorch"]},
    "checks.stack_checks.converge": {"checks": [_PASSED], "failed": False, "msg": ""},
}


def derive_cases(session):
    """Derive them from the session's first-up, and from its undo."""
    up = "up --yes --json --offline"
    _derive(session, "windows", "Windows", f"{up} --cuda 11.8 --torch 2.0.1")
    _derive(session, "windows-no-flags", "Windows", "plan --json --offline")
    _derive(session, "windows-cudnn", "Windows", f"{up} --cudnn")
    _derive(session, "windows-use", "Windows", "use 11.8 --json")
    _derive(session, "macos", "macOS", up)
    _derive(session, "macos-cuda", "macOS", f"{up} --cuda 11.8")
    case = _derive(session, "windows-install-fails", "Windows", f"{up} --cuda 11.8")
    problem = {"code": "install-failed", "message": "uv failed", "evidence": ["made up"]}
    case["replies"]["envs.venv.converge"] = [{"problem": problem}]
    words = f"{up} --cuda 11.8 --torch 2.0.1 --libtorch ~/libtorch --libtorch-debug"
    case = _derive(session, "windows-libtorch", "Windows", words)
    state = session.recordings["additions"]["facts"][0]["libtorch"]
    case["facts"][0]["libtorch"] = _move_home(state, "Windows")
    case = _derive(session, "windows-undo", "Windows", "undo --yes --json")
    recorded = _move_home(session.recordings["undo"]["replies"], "Windows")
    run = recorded["state.journal.find_last_run"][0]["result"] | {"has_system_part": False}
    case["replies"] = {
        "state.journal.find_last_run": [{"result": run}],
        "envs.undo_environment.simulate": recorded["envs.undo_environment.simulate"],
        "envs.undo_environment.converge": [{"result": {"removed": [run["stack"]["venv"]]}}],
    }


def _derive(session, name, system, words):
    case = session.derive(name, "first-up", _WHY.format(system), words, is_direct=True)
    return _edit(case, system)


def _edit(case, system):
    home, arch, release, python = _SYSTEMS[system]
    facts = _move_home(case["facts"][0], system)
    facts["system"] = {
        "os": system.lower(),
        "arch": arch,
        "kernel": release,
        "wsl": None,
        "container": False,
        "distro": system.lower(),
        "distro_version": release,
        "distro_name": f"{system} {release}",
        "glibc": None,
        "macos": release if system == "macOS" else None,
        "apt": False,
        "apt_rejects_sha1": False,
    }
    facts["dpkg"] = {"installed": {}, "nvidia": {}, "interrupted": False, "unfinished": {}}
    facts["driver"] = {"pci_ids": [], "has_nvswitch": False, "awaits_reboot": False}
    facts["toolkits"] = {"found": [], "default": None, "selections": {}, "profile": None}
    facts["sources"] = {"entries": [], "trusted": {}, "keyrings": {}}
    facts["pythons"] = [{"path": python, "version": "3.11", "origin": "default"}]
    facts["disks"] = {home: facts["disks"][home]}
    del facts["driver_vendor"]
    if system == "macOS":
        facts["nvidia_smi"] = None
    else:
        facts["nvidia_smi"]["path"] = "C:/Windows/System32/nvidia-smi.exe"
        facts["owner"] |= {"uid": 0, "gid": 0}
    greeting = {key: case["greeting"][key] for key in ("user", "hostname", "is_root", "network")}
    case["greeting"] = greeting | {"sudo": None, "temporary": home + "/temp"}
    case["replies"] = {name: [{"result": result}] for name, result in _REPLIES.items()}
    case.update(facts=[facts], files={}, ansible=[])
    return case


def _move_home(value, system):
    return json.loads(json.dumps(value).replace(HOME, _SYSTEMS[system][0]))
