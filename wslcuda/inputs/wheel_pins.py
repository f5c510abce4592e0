"""Hold each --wheel against the machine and the Python, and let it steer the request."""

import re
from dataclasses import replace

from wslcuda.catalog import cuda, torch, wheel_names
from wslcuda.inputs import steering
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import fit, pythons, toolkits
from wslcuda.target import Problem
from wslcuda.target.envs import venv_state
from wslcuda.target.installers import wheel_names as wheel_text


def steered(request: Request, machine: Machine) -> Request:
    files, tags = {}, {}
    for source in request.wheel:
        name = wheel_names.parse(source)
        request = _for_python(request, machine, source, _require_platform(name, source, machine))
        files[name.project] = {"source": source, "version": name.version}
        tags[wheel_text.parse_file_name(source)] = name.python_tags
    request = steering.noting(request, files=files, python_tags=tags)
    if "torch" in files:
        return _for_torch(request, machine, **files["torch"])
    limits = {
        n: "==" + torch.strip_variant(f["version"])
        for n, f in files.items()
        if n in venv_state.MATCHED_SET
    }
    return steering.with_limits(request, limits) if limits else request


def _require_platform(name: wheel_names.WheelName, source: str, machine: Machine) -> str | None:
    system, shown = machine.system, wheel_text.parse_file_name(source)
    needs = name.match_platform(system.platform) if system.platform in wheel_names.TAGS else None
    if needs is None:
        evidence = [f"It is for {name.tags[0]}, and this is {system.platform}."]
        hint = "WSL is Linux, and takes Linux wheels." if system.wsl else None
        raise Problem(
            "wheel-for-other-platform", f"{shown} is not for this machine", evidence, hint
        )
    if not fit.is_platform_new_enough(needs[1], machine):
        what = "macOS" if system.os == "macos" else "glibc"
        evidence = [f"It needs {needs[1]}, and this is {system.platform_version}."]
        raise Problem(f"{what.lower()}-too-old", f"this {what} is too old for {shown}", evidence)
    return needs[0]


def _for_python(request: Request, machine: Machine, source: str, python: str | None) -> Request:
    asked = pythons.find_requested(request, machine)
    if python and asked not in (None, python):
        message = f"{wheel_text.parse_file_name(source)} is for Python {python}, not {asked}"
        raise Problem("no-wheel-for-python", message, hint="All wheels and --python must agree.")
    return replace(request, python=request.python or python)


def _for_torch(request: Request, machine: Machine, source: str, version: str) -> Request:
    if not torch.is_match(version, None if request.torch == "any" else request.torch):
        raise Problem("bad-setting", f"the wheel is torch {version}, not {request.torch}")
    series = _find_series(source, version, machine)
    if request.cpu:
        return replace(request, torch=torch.strip_variant(version))
    without = "Try: " + request.format_command(wheel=())
    if series is None:
        message = f"{wheel_text.parse_file_name(source)} is not known to be a CUDA build"
        raise Problem("cpu-only-wheel", message, hint=without)
    toolkits.require_known(series)
    if request.cuda and cuda.parse_major(request.cuda) != cuda.parse_major(series):
        raise Problem("bad-setting", f"the wheel is for CUDA {series}, not {request.cuda}")
    return replace(request, torch=f"{torch.strip_variant(version)}+{cuda.format_variant(series)}")


def _find_series(source: str, version: str, machine: Machine) -> str | None:
    """The file's own word, else its name's or its folder's, else that of PyPI's wheel."""
    seen = machine.evidence.get("wheel_files", {}).get(source)
    if seen:
        return str(seen["cuda"]) if seen["cuda"] else None
    named = re.search(r"\+(cu\d{2,3}|cpu)\b", version) or re.search(
        r"/(cu\d{2,3}|cpu)/[^/]*$", source
    )
    if named:
        return None if named[1] == torch.CPU else cuda.parse_variant(named[1])
    builds = torch.load_builds(machine.system.platform)
    return next(
        (each.cuda for each in builds if each.pypi and torch.strip_variant(each.torch) == version),
        None,
    )
