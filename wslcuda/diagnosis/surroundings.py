"""Hold what is known beside a log: the environment that it came from, and the way to PyPI."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wslcuda.target.base import distributions
from wslcuda.target.envs.venv_state import MATCHED_SET

if TYPE_CHECKING:
    from wslcuda.solve.joint.releases import PackageIndex


class Install(str):
    """A fix that installs these requirements, so that `doctor --fix` can apply it."""

    specs: tuple[str, ...]


@dataclass(frozen=True)
class Surroundings:
    open_index: "Callable[[], PackageIndex | None]" = lambda: None
    venv: str | None = None
    """An environment of wslcuda's on this machine, if the log is of that."""
    project: str | None = None
    python: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    find_owner: Callable[[str], str | None] = lambda _: None
    """Returns the installed package that has a module."""
    format_up: Callable[[tuple[str, ...]], str] | None = None
    """Returns the `up` of that environment which adds these requirements."""
    is_wsl: bool = False

    def suggest(self, *specs: str, beside: str | None = None, note: str = "") -> Install:
        """Return the command that installs these, solved together with the package `beside`."""
        words = [f'"{spec}"' if set(spec) & set("<>[ !") else shlex.quote(spec) for spec in specs]
        if self.format_up:
            lines = [self.format_up(specs)]
        elif set(map(distributions.parse_name, specs)) & set(MATCHED_SET):
            added = " ".join("--with " + word for word in words)
            lines = [
                "# This prints pip's command for a matching set of torch packages, for this GPU:",
                f"wslcuda pick {added} --format pip",
            ]
        else:
            lines = [" ".join(["python -m pip install", *words, *filter(None, [beside])])]
        fix = Install("\n".join([*lines, *(["# " + note] if note else [])]))
        fix.specs = specs
        return fix

    def suggest_python(self, version: str, *specs: str, note: str = "") -> str:
        place = (
            [self.project, "--venv", f"{self.project}/.venv-{version}"] if self.project else None
        )
        words = ["wslcuda", "up", *(place or ["--venv", f".venv-{version}"]), "--no-system"]
        words += ["--python", version, *(word for spec in specs for word in ("--with", spec))]
        lines = [f"# In a new environment with Python {version}:", shlex.join(words)]
        return "\n".join([*lines, *(["# " + note] if note else [])])
