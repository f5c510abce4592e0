"""List every known cause, by subject. To add one, define it in its subject's file."""

from wslcuda.diagnosis.cause import Cause
from wslcuda.diagnosis.causes import (
    addons,
    apt,
    building,
    companions,
    containers,
    driver,
    installers,
    installing,
    libraries,
    neighbours,
    python,
    running,
    setting_up,
    toolkit,
    torch,
    versions,
    windows_side,
    wsl,
)

SUBJECTS = {
    title: [value for value in vars(module).values() if isinstance(value, Cause)]
    for title, module in (
        ("WSL", wsl),
        ("WSL's Windows side", windows_side),
        ("Driver", driver),
        ("Containers", containers),
        ("apt", apt),
        ("Setting up", setting_up),
        ("Python", python),
        ("Installing torch", installing),
        ("torch", torch),
        ("torchvision and torchaudio", companions),
        ("Compiled extensions", addons),
        ("Packages beside torch", neighbours),
        ("A project's packages", versions),
        ("pip, uv and builds", installers),
        ("Library paths", libraries),
        ("Toolkit", toolkit),
        ("Building", building),
        ("Running", running),
    )
}
CAUSES = {cause.code: cause for causes in SUBJECTS.values() for cause in causes}
