"""Hold each --wheel against the machine and the Python, and let it steer the request."""

import re
from dataclasses import replace

from wslcuda.catalog import cuda, torch, wheel_names
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import fit, pythons, steering, toolkits
from wslcuda.target import Problem, venv_state, wheel_text


def steered(request: Request, machine: Machine) -> Request:
    files, tags = {}, {}
    for source in request.wheel:
        name = wheel_names.parse(source)
        request = _for_python(request, machine, source, _python(name, source, machine))
        files[name.project] = {"source": source, "version": name.version}
        tags[wheel_text.file_name(source)] = name.python_tags
    request = steering.noting(request, files=files, python_tags=tags)
    if "torch" in files:
        return _for_torch(request, machine, **files["torch"])
    limits = {
        n: "==" + torch.public(f["version"])
        for n, f in files.items()
        if n in venv_state.MATCHED_SET
    }
    return steering.with_limits(request, limits) if limits else request


def _python(name: wheel_names.WheelName, source: str, machine: Machine) -> str | None:
    system, shown = machine.system, wheel_text.file_name(source)
    needs = name.on(system.platform) if system.platform in wheel_names.TAGS else None
    if needs is None:
        evidence = [f"It is for {name.tags[0]}, and this is {system.platform}."]
        hint = "WSL is Linux, and takes Linux wheels." if system.wsl else None
        raise Problem(
            "wheel-for-other-platform", f"{shown} is not for this machine", evidence, hint
        )
    if not fit.meets_floor(needs[1], machine):
        what = "macOS" if system.os == "macos" else "glibc"
        evidence = [f"It needs {needs[1]}, and this is {system.floor}."]
        raise Problem(f"{what.lower()}-too-old", f"this {what} is too old for {shown}", evidence)
    return needs[0]


def _for_python(request: Request, machine: Machine, source: str, python: str | None) -> Request:
    asked = pythons.asked(request, machine)
    if python and asked not in (None, python):
        message = f"{wheel_text.file_name(source)} is for Python {python}, not {asked}"
        raise Problem("no-wheel-for-python", message, hint="All wheels and --python must agree.")
    return replace(request, python=request.python or python)


def _for_torch(request: Request, machine: Machine, source: str, version: str) -> Request:
    if not torch.matches(version, None if request.torch == "any" else request.torch):
        raise Problem("bad-setting", f"the wheel is torch {version}, not {request.torch}")
    series = _series(source, version, machine)
    if request.cpu:
        return replace(request, torch=torch.public(version))
    without = "Try: " + request.command(wheel=())
    if series is None:
        message = f"{wheel_text.file_name(source)} is not known to be a CUDA build"
        raise Problem("cpu-only-wheel", message, hint=without)
    toolkits.require_known(series)
    if request.cuda and cuda.major(request.cuda) != cuda.major(series):
        raise Problem("bad-setting", f"the wheel is for CUDA {series}, not {request.cuda}")
    return replace(request, torch=f"{torch.public(version)}+{cuda.variant(series)}")


def _series(source: str, version: str, machine: Machine) -> str | None:
    """The file's own word, else its name's or its folder's, else that of PyPI's wheel."""
    seen = machine.evidence.get("wheel_files", {}).get(source)
    if seen:
        return str(seen["cuda"]) if seen["cuda"] else None
    named = re.search(r"\+(cu\d{2,3}|cpu)\b", version) or re.search(
        r"/(cu\d{2,3}|cpu)/[^/]*$", source
    )
    if named:
        return None if named[1] == torch.CPU else cuda.series_of(named[1])
    builds = torch.builds(machine.system.platform)
    return next(
        (each.cuda for each in builds if each.pypi and torch.public(each.torch) == version), None
    )
