"""Resolve and unpack conda-forge's packages with a pinned micromamba, for a host without conda.

micromamba reads the channel's index. We download the packages, so that they resume, report
progress and are held to their hashes as every other download is.
"""

import contextlib
import json
import os
import platform
import re
import tarfile
import tempfile
from typing import Callable, Dict, Iterator, List, Optional, Sequence
from urllib.parse import urlsplit

from ..base import failure_hints, files, layout, shell, streaming, system, tempfiles, user_files
from ..base.problem import Problem
from ..net import downloader, network
from . import staging
from .staging import Staging
from .store import Package, Pins

SOURCE = "conda-forge"
VERSION = "2.9.0"
SHA256 = {
    "linux-64": "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
    "linux-aarch64": "e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f",
}
_SETTINGS_FILES = ("~/.mambarc", "~/.condarc", "~/.config/conda/.condarc", "/etc/conda/.condarc")
_SETTINGS_VARIABLES = ("MAMBA_CHANNEL_ALIAS", "CONDA_CHANNEL_ALIAS")
_SPEC = r"(\w[\w.:/-]*::)?[a-z0-9_][\w.-]*([=<>!~][\w.*=!+<>,|~]+)?"
Solve = Callable[[Sequence[str], bool], List[Package]]
_HINT = "Check the network, or name a mirror of conda-forge with --conda-mirror."


def get_subdir() -> str:
    return "linux-aarch64" if platform.machine() == "aarch64" else "linux-64"


def get_url(channel: str, subdir: str) -> str:
    return f"{channel}/{subdir}/micromamba-{VERSION}-0.tar.bz2"


def read_settings() -> Dict[str, str]:
    """Return the text of each place where the caller has set conda up, the strongest first."""
    texts = {
        name: "channel_alias: " + json.dumps(os.environ[name])
        for name in _SETTINGS_VARIABLES
        if os.environ.get(name)
    }
    caller = system.find_owner()
    for name in filter(None, [os.environ.get("CONDARC"), *_SETTINGS_FILES]):
        content = user_files.read_optional(system.expand_path(name, caller), 1 << 16)
        if content:
            texts[name] = content.decode("utf-8-sig", "replace")
    return texts


def resolve(
    channel: Optional[str], specs: Sequence[str], pins: Pins, with_dependencies: bool = True
) -> List[Package]:
    """Return the packages for `specs`, or exactly those of `pins`. It leaves nothing behind."""
    with open_solver(channel) as solve:
        if with_dependencies and not pins:
            return solve(specs, False)
        return solve_exactly(solve, pins) if pins else solve(specs, True)


def solve_exactly(solve: Solve, pins: Pins) -> List[Package]:
    try:
        packages = solve([f"{name}={pin['version']}" for name, pin in pins.items()], True)
    except Problem as problem:
        if problem.code != "no-solution":
            raise
        raise Problem("lock-expired", problem.message, problem.evidence) from None
    staging.require_pinned(packages, pins)
    return packages


@contextlib.contextmanager
def open_solver(
    channel: Optional[str], others: Sequence[str] = (), cuda: str = ""
) -> Iterator[Solve]:
    """Yield what solves for specs, alone or with dependencies. `cuda` is the driver's newest."""
    url = _require_channel(channel)
    with tempfile.TemporaryDirectory(prefix="wslcuda-", dir=tempfiles.find_runnable()) as scratch:
        flags = ["--dry-run", "--json", "--override-channels", "--channel-priority=flexible"]
        flags += ["--channel=" + each for each in (url, *others)]
        argv = _build_argv(url, scratch, scratch + "/tree", *flags)
        env = {**_build_environment(url, scratch), "CONDA_OVERRIDE_CUDA": cuda}

        def solve(specs: Sequence[str], are_alone: bool) -> List[Package]:
            for spec in specs:
                if not re.fullmatch(_SPEC, spec):
                    raise Problem("bad-setting", f"{spec!r} is not a conda package's spec")
            words = ["--no-deps", *specs] if are_alone else specs
            packages = _parse_solution(
                shell.run([*argv, *words], env, shell.SMALL_DOWNLOAD_S), specs
            )
            named = set(map(parse_name, specs))  # It adds pip to a Python regardless.
            return [each for each in packages if not are_alone or each["name"] in named]

        yield solve


def parse_name(spec: str) -> str:
    return re.split("[=<>!~]", spec.rpartition("::")[2])[0]


def unpack(channel: Optional[str], packages: Sequence[Package], staged: Staging, tree: str) -> None:
    """Make `tree` a prefix with these packages, which works once it is moved into place."""
    url = _require_channel(channel)
    # It reads the version from the name as it stands there, such as x264's 1!164.
    places = map(os.path.split, staged.download(packages))
    lines = ["@EXPLICIT", *(f"{layout.to_url(folder)}/{name}" for folder, name in places)]
    listing = staged.scratch + "/explicit.txt"
    files.write(listing, files.encode("\n".join(lines) + "\n"))
    flags = ["--offline", "--relocate-prefix", staged.path, "--file", listing]
    argv = _build_argv(url, staged.scratch, tree, *flags)
    result = streaming.run(argv, _build_environment(url, staged.scratch))
    shell.require(result, "bad-archive", "micromamba could not unpack the packages")


def _require_channel(channel: Optional[str]) -> str:
    if not channel:
        raise Problem("bad-setting", "the URL of conda-forge, or of its mirror, is needed")
    return channel.rstrip("/")


def _build_argv(channel: str, scratch: str, prefix: str, *flags: str) -> List[str]:
    places = ["--root-prefix", scratch + "/root", "--prefix", prefix]
    return [_download(channel, scratch), "create", "--yes", "--no-rc", *places, *flags]


def _download(channel: str, scratch: str) -> str:
    subdir, archive = get_subdir(), scratch + "/micromamba.tar.bz2"
    try:
        downloader.download(get_url(channel, subdir), archive, SHA256[subdir])
    except Problem as problem:
        if problem.code == "mirror-unreachable" and not problem.details.get("needs_login"):
            problem.hint = _HINT
        raise
    with tarfile.open(archive) as packed:
        program = packed.extractfile("bin/micromamba")
        assert program is not None  # The hash has settled that.
        files.write(scratch + "/micromamba", program.read(), 0o755)
    return scratch + "/micromamba"


def _build_environment(channel: str, scratch: str) -> Dict[str, str]:
    env = {
        name: value
        for name, value in shell.build_environment().items()
        if not name.startswith(("CONDA", "MAMBA", "XDG_"))
    }
    # It would list the prefix among the user's environments, and run nvidia-smi.
    env.update(network.build_netrc_variables(), HOME=scratch, CONDA_OVERRIDE_CUDA="")
    bundle = network.write_ca_bundle() or network.SYSTEM_BUNDLE
    if os.path.exists(bundle):
        env["MAMBA_SSL_VERIFY"] = bundle
    login = network.get_active().find_login(channel)
    if login:
        user, password = (json.dumps(part, ensure_ascii=False) for part in login)
        entry = f"machine {urlsplit(channel).hostname} login {user} password {password}\n"
        env["NETRC"] = tempfiles.write_private(entry.encode())
    return env


def _parse_solution(result: shell.Result, specs: Sequence[str]) -> List[Package]:
    try:
        reply = json.loads(result.out[result.out.index("{") :])
    except ValueError:
        reply = {}
    if result.status != 0 or not reply.get("actions"):
        logged = "\n".join(entry.get("message", "") for entry in reply.get("log_history", []))
        lines = (re.sub(r"^\W+", "", line) for line in (logged or result.text).splitlines())
        evidence = [shell.redact(line)[:300] for line in lines if line and "Retrying" not in line][
            :5
        ]
        if re.search("not solve|solver_problems|nothing provides", result.text):
            reasons = "\n".join([logged, *reply.get("solver_problems", [])])
            raise Problem(
                "no-solution",
                "conda-forge has no " + ", ".join(specs[:3]),
                evidence[2:],
                log=reasons,
            )
        problem = Problem("mirror-unreachable", "conda-forge cannot be read", evidence, _HINT)
        raise failure_hints.explain(problem)
    return [
        {
            "name": record["name"],
            "version": f"{record['version']}={record['build']}",
            "sha256": [record.get("sha256", "")],
            "url": shell.redact(record["url"]),
            "size": record.get("size", 0),
        }
        for record in reply["actions"]["LINK"]
    ]
