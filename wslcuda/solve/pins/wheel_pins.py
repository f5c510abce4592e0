"""Check each wheel file against the machine, and constrain the stack to what it was built for."""

import re
from dataclasses import replace

from wslcuda.catalog import cuda, torch, wheel_names
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import fit, pythons, toolkits
from wslcuda.solve.constraints import Constraint, Constraints
from wslcuda.solve.pins import requirement_pins
from wslcuda.target import Problem
from wslcuda.target.envs import venv_state
from wslcuda.target.installers.installer_options import WheelFile


def add_wheels(constraints: Constraints, request: Request, machine: Machine) -> Constraints:
    """Add what the wheels of --wheel and of the requirements mean for Python, torch and CUDA."""
    files: dict[str, WheelFile] = {}
    tags = {}
    for source in constraints.wheel:
        name = wheel_names.parse(source)
        python = _require_platform(name, machine)
        constraints = _add_python(constraints, machine, name, python)
        files[name.project] = {"source": source, "version": name.version}
        tags[name.file_name] = name.python_tags
    constraints = replace(constraints, wheel_files=files, python_tags=tags)
    if "torch" in files:
        return _add_torch(constraints, request, machine, **files["torch"])
    limits = {
        package: Constraint(package, "==" + torch.strip_variant(file["version"]), file["source"])
        for package, file in files.items()
        if package in venv_state.MATCHED_SET
    }
    return requirement_pins.add_limits(constraints, limits) if limits else constraints


def _require_platform(name: wheel_names.WheelName, machine: Machine) -> str | None:
    """Refuse a wheel that is for another platform, and return its Python if it needs one alone."""
    system = machine.system
    needs = name.match_platform(system.platform) if system.platform in wheel_names.TAGS else None
    if needs is None:
        evidence = [f"It is for {name.tags[0]}, and this is {system.platform}."]
        hint = "WSL is Linux, and takes Linux wheels." if system.wsl else None
        message = f"{name.file_name} is not for this machine"
        raise Problem("wheel-for-other-platform", message, evidence, hint)
    python, minimum = needs
    if not fit.is_platform_new_enough(minimum, machine):
        platform = fit.name_platform(machine)
        evidence = [f"It needs {minimum}, and this is {system.platform_version}."]
        message = f"this {platform} is too old for {name.file_name}"
        raise Problem(fit.name_platform_error(machine), message, evidence)
    return python


def _add_python(
    constraints: Constraints, machine: Machine, name: wheel_names.WheelName, python: str | None
) -> Constraints:
    asked = pythons.find_requested(constraints, machine)
    if python and asked not in (None, python):
        message = f"{name.file_name} is for Python {python}, not {asked}"
        raise Problem("no-wheel-for-python", message, hint="All wheels and --python must agree.")
    return constraints.pin("python", constraints.python or python, name.file_name)


def _add_torch(
    constraints: Constraints, request: Request, machine: Machine, source: str, version: str
) -> Constraints:
    if not torch.is_match(version, constraints.torch_version):
        raise Problem("bad-setting", f"the wheel is torch {version}, not {constraints.torch}")
    release, file_name = torch.strip_variant(version), wheel_names.parse(source).file_name
    if constraints.cpu:
        return constraints.pin("torch", release, file_name)
    series = _find_series(source, version, machine)
    if series is None:
        hint = "Try: " + constraints.format_command(request, wheel=())
        raise Problem("cpu-only-wheel", f"{file_name} is not known to be a CUDA build", hint=hint)
    toolkits.require_known(series)
    if constraints.cuda and not cuda.is_same_major(constraints.cuda, series):
        raise Problem("bad-setting", f"the wheel is for CUDA {series}, not {constraints.cuda}")
    return constraints.pin("torch", f"{release}+{cuda.format_variant(series)}", file_name)


def _find_series(source: str, version: str, machine: Machine) -> str | None:
    """Take the series from the file's content, else its name or folder, else PyPI's wheel."""
    if content := machine.facts.get("wheel_files", {}).get(source):
        return content["cuda"]
    in_version = re.search(r"\+(cu\d{2,3}|cpu)\b", version)
    if variant := in_version or re.search(r"/(cu\d{2,3}|cpu)/[^/]*$", source):
        return None if variant[1] == torch.CPU else cuda.parse_variant(variant[1])
    for build in torch.load_builds(machine.system.platform):
        if build.pypi and torch.strip_variant(build.torch) == version:
            return build.cuda
    return None
