"""These causes lie in the driver, or keep CUDA from reaching a GPU."""

import shlex

from wslcuda.diagnosis import fixes, messages
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.causes.wsl import NO_GPU
from wslcuda.diagnosis.fixes import IN_WINDOWS
from wslcuda.diagnosis.log import Log
from wslcuda.machine import nvidia_smi
from wslcuda.solve import fit
from wslcuda.target.base import shell
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import driver_state

_NOT_READY, _UNKNOWN = 802, 999
_WINDOWS_DRIVER = f"{IN_WINDOWS} install NVIDIA's newest driver, then:\n#   wsl --shutdown"


def _require_native_linux(log: Log) -> Verdict:
    return RULED_OUT if log.is_wsl or log.os in ("windows", "macos") else None


def _find_unloaded_driver(case: Case) -> driver_state.Installed | None:
    """Return the installed driver, if its kernel module is not loaded."""
    is_down = (
        case.is_bare_metal and "nvidia" not in case.facts.modules and not case.machine.found_gpus
    )
    return driver_state.find_installed(case.machine.facts) if is_down else None


def _suggest_driver(case: Case) -> str:
    return fixes.suggest_system_repair(case, install_driver="auto")


@Cause(
    "driver-library-mismatch",
    "The driver was updated, and its old kernel module still runs",
    tell="/proc/driver/nvidia/version differs from the installed package's version.",
    remedy="sudo reboot",
    patterns=[
        r"driver/library version mismatch|nvrm: api mismatch|error 80[34]\b"
        r"|unsupported display driver / cuda driver combination"
    ],
    explains=(*NO_GPU, "reboot-due"),
)
def driver_library_mismatch(case: Case) -> Detection | None:
    if "version mismatch" not in case.smi["query"]:
        return None
    return Detection("nvidia-smi says: " + " ".join(case.smi["query"].split())[:200])


@Cause(
    "reboot-due",
    "A new driver waits for a reboot",
    tell="the driver was installed since the last boot.",
    remedy="sudo reboot",
    explains=(*NO_GPU, "nouveau-holds-gpu"),
)
def reboot_due(case: Case) -> Detection | None:
    is_due = driver_state.is_reboot_due(case.machine.facts)
    return Detection("The installed driver is not the one that runs.") if is_due else None


def _judge_blackwell(log: Log) -> Verdict:
    if not log.capability or log.is_wsl:
        return _require_native_linux(log)
    return (0.8, "The GPU is a Blackwell.") if parse_version(log.capability) >= (10,) else RULED_OUT


@Cause(
    "blackwell-needs-open-driver",
    "This GPU runs only with NVIDIA's open kernel module",
    tell="the card is an RTX 50 or another Blackwell, and the driver's package lacks -open.",
    remedy="wslcuda up --install-driver",
    patterns=[r"requires use of the nvidia open kernel modules", messages.match_no_driver(0.2)],
    judge=_judge_blackwell,
    explains=NO_GPU,
)
def blackwell_needs_open_driver(case: Case) -> Detection | None:
    present = driver_state.find_installed(case.machine.facts)
    cards = [gpu for gpu in case.machine.pci_gpus if parse_version(gpu.capability or "") >= (10,)]
    if not (case.is_bare_metal and cards and present and present.flavour != "open"):
        return None
    return Detection(
        f"{fit.describe_gpu(cards[0])}, and driver {present.version} is the proprietary one.",
        _suggest_driver(case),
    )


@Cause(
    "secure-boot",
    "Secure Boot rejects the driver's kernel module",
    tell=(
        "mokutil --sb-state says enabled, and sudo modprobe nvidia says that the key was rejected."
    ),
    remedy=(
        "sudo mokutil --import /var/lib/dkms/mok.pub\n"
        "# On Ubuntu the key is /var/lib/shim-signed/mok/MOK.der. Then reboot, and enrol it at "
        "the\n"
        "# console. Or turn Secure Boot off in the firmware."
    ),
    patterns=[
        LogPattern(
            r"key was rejected by service|required key not available|loading of unsigned module",
            1,
            "nvidia",
        ),
        messages.match_no_driver(0.55),
    ],
    judge=_require_native_linux,
    explains=(*NO_GPU, "nouveau-holds-gpu"),
)
def secure_boot(case: Case) -> Detection | None:
    uses_dkms = any("dkms" in name for name in case.dpkg["nvidia"])
    if not (_find_unloaded_driver(case) and uses_dkms and case.facts.rejects_own_modules):
        return None
    return Detection("Secure Boot is on, it knows no key of DKMS's, and the module is not loaded.")


@Cause(
    "kernel-headers-missing",
    "The driver's module was never built, for want of the kernel's headers",
    tell="dkms status does not list the running kernel.",
    remedy='sudo apt-get install "linux-headers-$(uname -r)"\nsudo dkms autoinstall',
    patterns=[
        LogPattern(
            r"kernel headers for kernel \S+ cannot be found|unable to find the kernel source tree"
            r"|module build for kernel \S+ was skipped",
            0.9,
        ),
        messages.match_no_driver(0.56),  # The commonest cause, after a new kernel.
    ],
    judge=lambda log: RULED_OUT if log.find("-microsoft") else _require_native_linux(log),
    explains=(*NO_GPU, "nouveau-holds-gpu"),
)
def kernel_headers_missing(case: Case) -> Detection | None:
    uses_dkms = any("dkms" in name for name in case.dpkg["nvidia"])
    if not (_find_unloaded_driver(case) and uses_dkms) or case.facts.has_kernel_headers:
        return None
    kernel = case.machine.system.kernel
    fix = f"sudo apt-get install {shlex.quote('linux-headers-' + kernel)}\nsudo dkms autoinstall"
    return Detection(f"There is no /lib/modules/{kernel}/build, and the module is not loaded.", fix)


@Cause(
    "nouveau-holds-gpu",
    "nouveau or nova holds the GPU, and keeps NVIDIA's driver out",
    tell="lsmod lists nouveau or nova_core.",
    remedy=(
        "printf 'blacklist %s\\n' nouveau nova nova_core nova_drm | sudo tee "
        "/etc/modprobe.d/no-nouveau.conf\n"
        "echo 'install nouveau /bin/true' | sudo tee -a /etc/modprobe.d/no-nouveau.conf\n"
        "sudo update-initramfs -u\n# Then reboot."
    ),
    patterns=[
        r"already bound to (?:nouveau|nova)|nouveau kernel driver is currently in use"
        r"|driver such as:? nouveau",
        messages.match_no_driver(0.35),
    ],
    judge=_require_native_linux,
    explains=NO_GPU,
)
def nouveau_holds_gpu(case: Case) -> Detection | None:
    others = [name for name in case.facts.modules if name != "nvidia"]
    if not (others and case.is_bare_metal) or case.machine.found_gpus:
        return None
    fix = None if _find_unloaded_driver(case) else _suggest_driver(case)
    return Detection(f"Loaded: {', '.join(others)}.", fix)


@Cause(
    "fabric-manager-not-running",
    "The GPUs are joined by an NVSwitch, and Fabric Manager has not set it up",
    tell="systemctl status nvidia-fabricmanager shows it absent or failed.",
    remedy=(
        "sudo systemctl enable --now nvidia-fabricmanager\n"
        "# If it is absent or fails, install nvidia-fabricmanager in exactly the driver's version."
    ),
    patterns=[
        r"error 802\b|cuda_error_system_not_ready|cudaerrorsystemnotready",
        LogPattern("system not yet initialized", 1, messages.GPU_CONTEXT),
        r"fabric manager nvidia gpu driver interface version",
    ],
    explains=NO_GPU,
)
def fabric_manager_not_running(case: Case) -> Detection | None:
    if case.cu_init == _NOT_READY:
        return Detection("cuInit returns 802, system not yet initialized.")
    # In a virtual machine or a container, it runs outside.
    is_missed = (
        case.machine.facts["driver"]["has_nvswitch"]
        and case.is_bare_metal
        and case.machine.found_gpus
        and case.cu_init != 0
    )
    return (
        Detection("There is an NVSwitch, and no nv-fabricmanager runs.")
        if is_missed and not case.facts.runs_fabric_manager
        else None
    )


@Cause(
    "driver-stuck-after-suspend",
    "The driver is stuck, as it often is after a suspend",
    tell="nvidia-smi works, and CUDA worked before the machine slept.",
    remedy=(
        "# Close the programs that use CUDA, then:\n"
        "sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm"
    ),
    patterns=[
        LogPattern(
            r"cuda unknown error|cuda_error_unknown|cudaerrorunknown|cuda error:? 999"
            r"|cuinit.{0,30}\b999\b",
            0.9,
        )
    ],
    judge=lambda log: (-0.6, "") if log.is_wsl or log.os == "windows" else None,
    explains=NO_GPU,
)
def driver_stuck_after_suspend(case: Case) -> Detection | None:
    is_stuck = case.cu_init == _UNKNOWN and case.machine.found_gpus and not case.machine.system.wsl
    return (
        Detection("nvidia-smi answers, but cuInit returns 999, unknown error.")
        if is_stuck
        else None
    )


@Cause(
    "driver-too-old",
    "The driver is too old for this torch's CUDA",
    tell="the CUDA version that nvidia-smi shows has a lower major than torch.version.cuda.",
    remedy=(
        "# Update the driver (under WSL, in Windows), or take a torch for the one that you have:\n"
        "wslcuda up --torch any"
    ),
    patterns=[
        r"driver on your system is too old|driver version is insufficient"
        r"|cudaerrorinsufficientdriver",
        r"likely using older driver|unsatisfied condition: cuda ?>="
        r"|ptx was compiled with an unsupported toolchain",
        messages.match_no_device(0.25),
    ],
    explains=("cuda-unavailable",),
)
def driver_too_old(case: Case) -> Detection | None:
    series, machine = case.torch_cuda, case.machine
    if not series or fit.is_driver_enough(series, machine):
        return None
    evidence = f"{fit.build_driver_error(series, machine).evidence[0]} torch is {case.torch}."
    where = " in Windows, not in WSL" if case.is_wsl2 else ""
    other = f"# Or keep this torch, and update the driver{where}"
    return Detection(evidence, f"{fixes.suggest_torch(case)}\n{other}.")


@Cause(
    "cuda-visible-devices",
    "CUDA_VISIBLE_DEVICES hides every GPU",
    tell="nvidia-smi lists a GPU, and the variable is set, in the shell or by the script itself.",
    remedy="unset CUDA_VISIBLE_DEVICES\n# And look for it in the script, as os.environ[...].",
    patterns=[
        LogPattern("no cuda gpus are available", 0.7),
        LogPattern("invalid device ordinal", 0.8),
        messages.match_no_device(0.35),
    ],
    explains=("cuda-unavailable",),
)
def cuda_visible_devices(case: Case) -> Detection | None:
    value, count = case.facts.variables.get("CUDA_VISIBLE_DEVICES"), len(case.machine.found_gpus)
    # CUDA reads the list up to its first entry that is no GPU.
    first = (value or "").partition(",")[0].strip()
    if (
        value is None
        or not count
        or first.startswith(("GPU-", "MIG-"))
        or first in map(str, range(count))
    ):
        return None
    numbered = f"0 to {count - 1}" if count > 1 else "0"
    evidence = f"It is {value!r}, and the GPUs here are numbered {numbered}."
    return Detection(evidence, fixes.suggest_variable(case, "CUDA_VISIBLE_DEVICES", ""))


@Cause(
    "nvidia-smi-hangs",
    "nvidia-smi does not answer",
    tell="it hangs, and the kernel's log may show an Xid.",
    remedy="sudo dmesg | grep -i -e xid -e nvrm\n# A GPU that is wedged needs a reboot.",
    patterns=[r"gpu has fallen off the bus|unable to determine the device handle for gpu"],
    explains=("no-gpu", "cuda-unavailable"),
)
def nvidia_smi_hangs(case: Case) -> Detection | None:
    if case.smi["status"] != shell.TIMED_OUT:
        return None
    return Detection(
        case.smi["query"].strip() + ".",
        f"{IN_WINDOWS}\n#   wsl --shutdown" if case.is_wsl2 else None,
    )


@Cause(
    "no-gpu",
    "No driver reaches an NVIDIA GPU",
    tell="nvidia-smi is missing, or lists no GPU.",
    remedy=(
        "# Under WSL, install NVIDIA's driver in Windows. Elsewhere:\nwslcuda up --install-driver"
    ),
    patterns=[
        LogPattern("found no nvidia driver", 0.8),
        messages.match_no_device(0.4),
        messages.match_no_driver(0.45),
        LogPattern(r"nvidia-smi'?:? (?:command )?not found", 0.6),
        LogPattern(r"libcuda\.so\.1: cannot open", 0.9),
        LogPattern("gpu access blocked by the operating system", 0.5),
    ],
    explains=("cuda-unavailable",),
)
def no_gpu(case: Case) -> Detection | None:
    machine = case.machine
    if (
        machine.found_gpus
        or case.cu_init == 0
        or case.request.no_gpu_check
        or case.python.os == "macos"
    ):
        return None
    evidence = nvidia_smi.explain_missing_gpu(machine.facts["nvidia_smi"])
    if machine.system.wsl:
        return Detection(evidence, _WINDOWS_DRIVER)
    if machine.system.container:
        return Detection(
            evidence, "# Start the container with its GPUs, as in: docker run --gpus all"
        )
    if machine.pci_gpus:
        return Detection(f"{evidence} There is {machine.pci_gpus[0].name}.", _suggest_driver(case))
    return Detection(
        f"{evidence} The PCI bus has no card of NVIDIA's.",
        "# For a torch without CUDA:\nwslcuda pick --cpu",
    )


@Cause(
    "next-boot-lacks-driver",
    "The newest kernel has no NVIDIA module, so the next reboot loses the GPU",
    tell="modinfo -k VERSION nvidia fails for the newest kernel in /boot.",
    remedy="sudo apt-get install linux-headers-VERSION\nsudo dkms autoinstall -k VERSION",
    severity="warning",
)
def next_boot_lacks_driver(case: Case) -> Detection | None:
    kernel, running = case.facts.kernel_without_driver, case.machine.system.kernel or ""
    if not kernel:
        return None
    signed = [
        name.removesuffix(running) + kernel
        for name in case.dpkg["installed"]
        if name.startswith("linux-modules-nvidia-") and name.endswith(running)
    ]
    by_dkms = next_boot_lacks_driver.remedy.replace("VERSION", shlex.quote(kernel))
    fix = shlex.join(["sudo", "apt-get", "install", *signed]) if signed else by_dkms
    return Detection(f"{running} runs and has one; {kernel} has none.", fix)
