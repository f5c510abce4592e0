"""List every known cause, by subject. To add one, define it in its subject's file."""

from wslcuda.diagnosis.cause import Cause
from wslcuda.diagnosis.causes import (
    addons,
    apt,
    building,
    companions,
    driver,
    installing,
    libraries,
    python,
    running,
    setting_up,
    toolkit,
    torch,
    wsl,
)

SUBJECTS = {
    title: [value for value in vars(module).values() if isinstance(value, Cause)]
    for title, module in (
        ("WSL", wsl),
        ("Driver", driver),
        ("apt", apt),
        ("Setting up", setting_up),
        ("Python", python),
        ("Installing torch", installing),
        ("torch", torch),
        ("torch's companions", companions),
        ("Compiled add-ons", addons),
        ("Library paths", libraries),
        ("Toolkit", toolkit),
        ("Building", building),
        ("Running", running),
    )
}
CAUSES = {cause.code: cause for causes in SUBJECTS.values() for cause in causes}
