"""These causes lie in WSL, or on its Windows side."""

import os
import shlex
import time

from wslcuda.diagnosis import fixes, messages
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.fixes import IN_WINDOWS
from wslcuda.diagnosis.log import Log
from wslcuda.target.apt import package_names
from wslcuda.target.nvidia import nvidia_smi

WSL_LIB = nvidia_smi.WSL_LIB
NO_GPU = ("no-gpu", "cuda-unavailable", "nvidia-smi-hangs")


def prefer_wsl(log: Log) -> Verdict:
    """Favour a cause if the log comes from WSL, and rule it out on Windows and macOS."""
    if log.is_wsl:
        return 0.3, "It comes from WSL."
    return RULED_OUT if log.os in ("windows", "macos") else None


@Cause(
    "wsl1",
    "The distro runs on WSL1, which has no GPU",
    tell="uname -r ends in -Microsoft, with a capital M.",
    remedy=f"{IN_WINDOWS}\n#   wsl --list --verbose\n#   wsl --set-version DISTRO 2",
    patterns=[r"\b4\.4\.0-\d+-microsoft"],
    explains=(*NO_GPU, "kernel-headers-missing"),
)
def wsl1(case: Case) -> Detection | None:
    system = case.machine.system
    return Detection(f"Its kernel is {system.kernel}.") if system.wsl == 1 else None


@Cause(
    "linux-driver-inside-wsl",
    "A Linux driver inside WSL hides the one from Windows",
    tell="under WSL, dpkg -l lists libcuda1, nvidia-driver-* or libnvidia-compute-*.",
    remedy="wslcuda up",
    patterns=[
        messages.match_no_device(0.5),
        messages.match_no_driver(0.4),
        LogPattern(r"headers for kernel \S+microsoft-standard", 1.2),
    ],
    judge=prefer_wsl,
    explains=(*NO_GPU, "ld-library-path-hides-wsl-driver", "driver-library-mismatch"),
)
def linux_driver_inside_wsl(case: Case) -> Detection | None:
    nvidia = case.dpkg["nvidia"]
    names = [name for name in nvidia if package_names.is_driver(name, nvidia[name]["source"])]
    if not (case.is_wsl2 and names):
        return None
    more = " and more" if len(names) > 6 else ""
    return Detection(
        f"Installed: {', '.join(names[:6])}{more}.",
        fixes.suggest_system_repair(case),
    )


@Cause(
    "ld-library-path-hides-wsl-driver",
    "LD_LIBRARY_PATH puts another driver library before WSL's",
    tell="under WSL, it works with LD_LIBRARY_PATH unset.",
    remedy="unset LD_LIBRARY_PATH",
    patterns=[messages.match_no_device(0.3), messages.match_no_driver(0.2)],
    judge=prefer_wsl,
    explains=NO_GPU,
)
def ld_library_path_hides_wsl_driver(case: Case) -> Detection | None:
    hiding: dict[str, str] = {}
    for folder, names in case.facts.library_folders.items():
        if os.path.normpath(folder) == WSL_LIB:
            break
        drivers = [name for name in ("libcuda.so.1", "libnvidia-ml.so.1") if name in names]
        if drivers and "stubs" not in folder:
            hiding[folder] = drivers[0]
    if not (case.is_wsl2 and hiding):
        return None
    evidence = " ".join(f"{folder} has a {name}." for folder, name in hiding.items())
    return Detection(evidence, fixes.suggest_library_path_without(case, list(hiding)))


@Cause(
    "wsl-libcuda-so-not-found",
    "cuDNN 8 asks for libcuda.so, a name that WSL's loader does not know",
    tell="under WSL, ldconfig -p lists libcuda.so.1 but not libcuda.so.",
    remedy=f"export LD_LIBRARY_PATH={WSL_LIB}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
    severity="warning",
    patterns=[
        r"libcuda\.so: cannot open shared object",
        LogPattern(
            r"(?:failed to|could not|unable to) (?:dlopen|load|open) '?libcuda\.so(?!\.)", 0.9
        ),
        # Unless it goes on to name another library.
        LogPattern(r"could not load library libcudnn_\w+\.so(?![\d.]* error: lib(?!cuda\.))", 0.6),
    ],
    judge=prefer_wsl,
)
def wsl_libcuda_so_not_found(case: Case) -> Detection | None:
    libraries = case.python.libraries
    cudnn = libraries.get("libcudnn_cnn_infer.so.8")
    if (
        not (case.is_wsl2 and cudnn and case.facts.wsl_libcuda)
        or case.facts.loads_libcuda_so
        or "libcuda.so" in libraries
    ):
        return None
    link = shlex.quote(os.path.dirname(cudnn) + "/libcuda.so")
    return Detection(
        f"libcuda.so does not load, and {cudnn} may need it for a convolution.",
        f"ln -s {WSL_LIB}/libcuda.so.1 {link}",
    )


@Cause(
    "wsl-gpu-in-tcc-mode",
    "Windows runs the GPU in TCC mode, which WSL cannot use",
    tell="nvidia-smi in Windows shows TCC, not WDDM.",
    remedy=f"{IN_WINDOWS} as administrator, and then reboot:\n#   nvidia-smi -dm 0",
    patterns=[
        LogPattern(r"\btcc\b(?!/wddm)", 0.8, r"\bwsl"),
        LogPattern("gpu access blocked by the operating system", 0.4),
        LogPattern(r"device handle for gpu ?\d.{0,60}unknown error", 1.1, r"\bwsl|-microsoft"),
    ],
    explains=NO_GPU,
)
def wsl_gpu_in_tcc_mode(case: Case) -> Detection | None:
    models = case.facts.driver_models
    # One such GPU hides the others too.
    is_tcc = case.is_wsl2 and "TCC" in models and not case.machine.found_gpus
    return Detection("Windows' own nvidia-smi gives TCC as the driver model.") if is_tcc else None


@Cause(
    "wsl-windows-driver-bug",
    "nvidia-smi crashes under WSL with this Windows driver",
    tell="nvidia-smi itself crashes in WSL, and nvidia-smi.exe works.",
    remedy=(
        f"{IN_WINDOWS} install a newer NVIDIA driver (565.90 is reported to fix it), then:\n"
        "#   wsl --shutdown"
    ),
    patterns=[LogPattern(r"segmentation fault|segfault", 0.6, "nvidia-smi")],
    judge=prefer_wsl,
    explains=("no-gpu",),
)
def wsl_windows_driver_bug(case: Case) -> Detection | None:
    has_crashed = case.is_wsl2 and case.smi["status"] in (-11, 139)
    return Detection(f"{case.smi['path']} ended in a segmentation fault.") if has_crashed else None


@Cause(
    "clock-skew",
    "The clock is wrong",
    tell="date differs from the real time.",
    remedy=(
        "sudo hwclock --hctosys\n"
        "# Under WSL, if that does not help: check Windows' clock, and there run wsl --shutdown"
    ),
    patterns=[
        r"release file for \S+ is (?:not valid yet|expired)",
        r"certificate is not yet valid|clock skew detected",
    ],
)
def clock_skew(case: Case) -> Detection | None:
    now, stamp = case.facts.now, case.facts.newest_stamp
    if stamp - now < 3600:
        return None
    here, there = (
        time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds)) for seconds in (now, stamp)
    )
    return Detection(f"It says {here}, and apt's files are from {there}.", severity="warning")


@Cause(
    "wsl-nvidia-smi-not-on-path",
    "nvidia-smi is there, but not on this PATH",
    tell=f"under WSL, {WSL_LIB}/nvidia-smi runs. sudo and sshd leave that folder off PATH.",
    remedy=f'export PATH="$PATH":{WSL_LIB}',
    severity="warning",
    patterns=[
        LogPattern(
            r"nvidia-smi'?:? (?:command )?not found|no such file or directory: 'nvidia-smi'"
            r"|command not found: nvidia-smi",
            0.7,
        )
    ],
    judge=prefer_wsl,
)
def wsl_nvidia_smi_not_on_path(case: Case) -> Detection | None:
    is_hidden = case.smi["path"].startswith(WSL_LIB) and not case.facts.has_smi_on_path
    return (
        Detection(
            f"It is in {WSL_LIB}. An installer that looks for it will find no GPU.", severity="info"
        )
        if is_hidden
        else None
    )


@Cause(
    "wsl-ldconfig-symlink-warning",
    "ldconfig warns about WSL's libcuda, harmlessly",
    tell="the path begins with /usr/lib/wsl/lib.",
    remedy=(
        "# Nothing needs fixing. The files belong to the Windows driver, and the GPU works with "
        "them."
    ),
    severity="info",
    patterns=[r"/usr/lib/wsl/\S+ is not a symbolic link"],
)
def wsl_ldconfig_symlink_warning(case: Case) -> Detection | None:
    is_copy = case.facts.wsl_libcuda == "copy"
    return (
        Detection(f"{WSL_LIB}/libcuda.so.1 is a copy, where ldconfig expects a link.")
        if is_copy
        else None
    )
