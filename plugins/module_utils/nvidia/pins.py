"""Write the text of apt's pins.

NVIDIA's repositories all have one origin and label, so a pin can tell their packages apart only by
name. Each glob adds some 50 ms to every apt command on the host, so there are few; a regular
expression can add seconds.
"""

from typing import Dict, Optional

from ..apt import package_names

PRIORITY = "/etc/apt/preferences.d/cuda-repository-pin-600"
DRIVER = "/etc/apt/preferences.d/wslcuda-driver"
# apt takes the first pin that matches, and reads this file before the one above.
BRANCH = "/etc/apt/preferences.d/wslcuda-branch"

CUDNN = "/etc/apt/preferences.d/wslcuda-cudnn"
_FROM_NVIDIA = "release l=NVIDIA CUDA"
_FROM_DISTROS = ("release o=Ubuntu", "release o=Debian", "release o=LP-PPA-graphics-drivers")
BRANCH_PRIORITY = 1001  # Above 1000, so that a branch too new for the cards can be left.
# Not dkms: NVIDIA's modules need its newer one.
_DRIVER_PARTS = (
    "*nvidia* cuda-drivers* libcuda1 libcudadebugger1 libnvcuvid1 libnvoptix1 "
    "libxnvctrl-dev libxnvctrl0"
)
_TOOLKIT_PARTS = "*-1[0-9]-[0-9] cuda-*-config-common nsight-* libcublas10 libcublas-dev"


def _format_stanza(packages: str, pin: str, priority: int, why: str = "") -> str:
    explanation = f"Explanation: Written by wslcuda. {why}\n" if why else ""
    return f"{explanation}Package: {packages}\nPin: {pin}\nPin-Priority: {priority}\n"


# As NVIDIA's cuda-keyring has it.
PRIORITY_TEXT = "\n".join(
    [
        _format_stanza("nsight-compute", "origin *ubuntu.com*", -1),
        _format_stanza("nsight-systems", "origin *ubuntu.com*", -1),
        _format_stanza("*", _FROM_NVIDIA, 600),
    ]
)


CUDNN_FIRST_TEXT = "\n".join(
    [_format_stanza("libcudnn*", _FROM_NVIDIA, 600), _format_stanza("?*", _FROM_NVIDIA, -1)]
)


def format_driver_pin(
    wsl: bool, is_all_borrowed: bool, is_any_borrowed: bool = False, keeps_driver: bool = True
) -> str:
    """Return the pin that keeps unwanted drivers out.

    `keeps_driver` says that the installed driver is not NVIDIA's build.
    """
    stanzas = []
    if wsl:
        why = "Under WSL the driver comes from Windows, and a Linux driver breaks it."
        # The rest of a driver depends on one of these.
        names = (
            "cuda-compat-* cuda-drivers* libnvidia-compute* nvidia-driver* nvidia-utils* "
            "libcuda1 libnvidia-ml1 libnvidia-ptxjitcompiler1 nvidia-open nvidia-smi"
        )
        stanzas.append(
            _format_stanza(f"{names} src:{package_names.DRIVER_SOURCES}", "version *", -1, why)
        )
    if is_all_borrowed:
        why = (
            "This CUDA repository is another distro's, so only its toolkits may be used. "
            "After adding this distro's own, delete this file or run wslcuda up."
        )
        stanzas += [
            _format_stanza(_TOOLKIT_PARTS, _FROM_NVIDIA, 600, why),
            _format_stanza("?*", _FROM_NVIDIA, -1),
        ]
    elif not (wsl or keeps_driver):
        # Holding NVIDIA's packages back would swap NVIDIA's driver for the distro's of that name.
        return "# Written by wslcuda. No driver of the distro's is installed, so none is kept.\n"
    elif is_any_borrowed or not wsl:
        why = "An upgrade must not swap the installed driver for one of NVIDIA's."
        stanzas += [
            _format_stanza("*nvidia-container*", _FROM_NVIDIA, 500, why),
            _format_stanza(_DRIVER_PARTS, "release a=now", 100),
            _format_stanza(_DRIVER_PARTS, _FROM_NVIDIA, 99),
        ]
    return "\n".join(stanzas)


def list_driver_pins() -> Dict[str, str]:
    """Return each text that `format_driver_pin` has, by its file in the role cuda_repo."""
    return {
        "wsl": format_driver_pin(True, False),
        "wsl-borrowed": format_driver_pin(True, True),
        "wsl-partly-borrowed": format_driver_pin(True, False, True),
        "linux-borrowed": format_driver_pin(False, True),
        "linux-with-distro-driver": format_driver_pin(False, False),
        "linux": format_driver_pin(False, False, keeps_driver=False),
    }


def format_branch_pin(branch: int, vendor: Optional[str] = None) -> str:
    """Return the pin that holds the driver to a branch, and to its `vendor`: nvidia or distro."""
    others = {"nvidia": _FROM_DISTROS, "distro": (_FROM_NVIDIA,)}.get(vendor or "", ())
    stanzas = (
        [_format_stanza("*nvidia-container*", _FROM_NVIDIA, 500)] if vendor == "distro" else []
    )
    stanzas += [_format_stanza(_DRIVER_PARTS, origin, 99) for origin in others]
    why = f"Keeps the driver on branch {branch}."
    return "\n".join(
        [*stanzas, _format_stanza(_DRIVER_PARTS, f"version {branch}.*", BRANCH_PRIORITY, why)]
    )


def format_cudnn_pin(versions: Dict[str, str]) -> str:
    """Return the pin that keeps cuDNN 7 or 8, which has one name for every CUDA, on its build."""
    why = "Keeps cuDNN on the build for its toolkit."
    return "\n".join(
        _format_stanza(name, "version *+" + version.partition("+")[2], 990, why)
        for name, version in versions.items()
        if "+" in version
    )
