"""These causes lie in WSL's age, its limits, and what Windows gives it."""

from wslcuda.diagnosis import messages
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.causes.wsl import NO_GPU, prefer_wsl
from wslcuda.diagnosis.fixes import IN_WINDOWS
from wslcuda.diagnosis.log import Log
from wslcuda.sizes import format_size
from wslcuda.target.base.system import parse_version

# Microsoft's guide to CUDA on WSL asks for this kernel.
_OLDEST_KERNEL = (5, 10, 43)
_RESTART = "# This ends every distro, so save your work first:\n#   wsl --shutdown"
_LITTLE_DISK, _LITTLE_MEMORY = 10 * 10**9, 12 << 30


def _judge_age(log: Log) -> Verdict:
    kernel = log.find(r"\b(\d\.\d{1,2}\.\d{1,3})[\d.]{0,4}-microsoft-standard")
    if kernel and parse_version(kernel) < _OLDEST_KERNEL:
        return 0.9, f"Its kernel is {kernel}."
    build = log.find(r"\b10\.0\.(1[789]\d{3})\b|\bbuild:? (1[789]\d{3})\b")
    if log.is_wsl and build and int(build) < 19044:
        return 0.9, f"Windows' build {build} is before 21H2."
    return None if log.find("no adapters were found") else RULED_OUT


@Cause(
    "wsl-too-old",
    "This WSL, or this Windows, is from before GPUs reached WSL",
    tell="uname -r is below 5.10.43, or winver shows a Windows 10 before 21H2.",
    remedy=f"{IN_WINDOWS} update to Windows 10 21H2 or later, then:\n#   wsl --update\n{_RESTART}",
    patterns=[
        LogPattern("wsl environment detected but no adapters were found", 0.9),
        messages.match_no_device(0.3),
        messages.match_no_driver(0.3),
        LogPattern(
            "gpu access blocked by the operating system|driver version is insufficient", 0.3
        ),
    ],
    judge=_judge_age,
    explains=NO_GPU,
)
def wsl_too_old(case: Case) -> Detection | None:
    kernel = case.machine.system.kernel or ""
    is_old = "microsoft" in kernel and parse_version(kernel.partition("-")[0]) < _OLDEST_KERNEL
    if not (case.is_wsl2 and is_old) or case.machine.found_gpus:
        return None
    return Detection(f"Its kernel is {kernel}.")


@Cause(
    "wsl-gpu-turned-off",
    "A setting keeps the GPU from WSL",
    tell="/etc/wsl.conf has enabled=false under [gpu], or .wslconfig has gpuSupport=false.",
    remedy=f"# Take that line out. {IN_WINDOWS[2:]}\n{_RESTART}",
    explains=NO_GPU,
)
def wsl_gpu_turned_off(case: Case) -> Detection | None:
    file = case.facts.windows.gpu_off_in
    return Detection(f"{file} turns it off.") if file and not case.machine.found_gpus else None


@Cause(
    "wsl-drive-full",
    "The Windows drive that holds this distro's disk is full",
    tell="df -h /mnt/c shows no room, whatever df -h / says.",
    remedy=f"{IN_WINDOWS} free some space on that drive, then:\n#   wsl --shutdown",
    patterns=[
        LogPattern(r"input/output error|read-only file system", 0.5, r"dpkg|\bapt\b|\bpip|\bwsl")
    ],
    judge=prefer_wsl,
)
def wsl_drive_full(case: Case) -> Detection | None:
    drive = case.facts.windows.drive
    if not drive or drive["free_bytes"] >= _LITTLE_DISK:
        return None
    guess = " That the distro is on it is a guess." if drive["is_guess"] else ""
    evidence = f"{drive['letter']} has {format_size(drive['free_bytes'])} free.{guess}"
    return Detection(evidence, severity="warning")


@Cause(
    "wslconfig-not-in-effect",
    "WSL does not run with what .wslconfig says",
    tell="free -h shows another total than the file's memory=.",
    remedy=f"{IN_WINDOWS} see that the file has [wsl2], and under it memory=24GB.\n{_RESTART}",
    severity="warning",
)
def wslconfig_not_in_effect(case: Case) -> Detection | None:
    side = case.facts.windows
    if side.config_error:
        return Detection(f"WSL ignores a malformed file, and this one {side.config_error}.")
    wanted = min(side.config_memory_bytes or 0, side.memory_bytes or 1 << 60)
    # The kernel keeps a few percent for itself.
    if not wanted or 0.85 * wanted <= side.vm_memory_bytes <= 1.1 * wanted:
        return None
    why = " The file was changed after WSL started." if side.is_config_newer else ""
    return Detection(
        f"It asks for {format_size(wanted)}, and WSL has {format_size(side.vm_memory_bytes)}.{why}"
    )


def _judge_memory(log: Log) -> Verdict:
    return (0.3, "It comes from WSL.") if log.is_wsl else RULED_OUT


@Cause(
    "wsl-out-of-memory",
    "WSL's virtual machine has only half of Windows' memory",
    tell="free -h shows half of the machine's, and sudo dmesg names the OOM killer.",
    remedy=(
        f"{IN_WINDOWS} write into %UserProfile%\\.wslconfig, leaving Windows 4 GB or more:\n"
        f"#   [wsl2]\n#   memory=24GB\n#   swap=16GB\n{_RESTART}"
    ),
    patterns=[
        messages.match_killed(0.55, r"python|torch|loading|train"),
        LogPattern(r"oom[- _]kill|defaultcpuallocator: (?:can't allocate|not enough)", 0.6),
    ],
    judge=_judge_memory,
)
def wsl_out_of_memory(case: Case) -> Detection | None:
    side = case.facts.windows
    total = side.memory_bytes or 0
    if side.config_memory_bytes or not side.vm_memory_bytes < min(
        _LITTLE_MEMORY, total - (6 << 30)
    ):
        return None
    fix = wsl_out_of_memory.remedy.replace("24GB", f"{round(total / 2**30) - 4}GB")
    evidence = f"It has {format_size(side.vm_memory_bytes)} of {format_size(total)}."
    return Detection(evidence, fix, "info")


def _judge_pinned(log: Log) -> Verdict:
    return (0.6, "It comes from WSL.") if log.is_wsl else prefer_wsl(log)


wsl_pinned_memory_limit = Cause(
    "wsl-pinned-memory-limit",
    "WSL lets a program pin only a little of the host's memory",
    tell="nvidia-smi shows free memory on the GPU, and it works with pin_memory=False.",
    remedy="# Give the DataLoader pin_memory=False, or fewer workers and a lower prefetch_factor.",
    patterns=[
        LogPattern(
            r"out of memory|cudaerrormemoryallocation|cuda_error_out_of_memory",
            0.85,
            r"in pin memory thread|pin_memory(?:\(|\.py)|cudahost(?:alloc|register)|cudamallochost"
            r"|of pinned memory",
        ),
    ],
    judge=_judge_pinned,
)


@Cause(
    "environment-on-windows-drive",
    "The environment lies on a Windows drive, where every import and build is slow",
    tell="df -T names 9p, drvfs or virtiofs for its folder.",
    remedy="# Make one inside the distro:\nwslcuda up",
    severity="info",
)
def environment_on_windows_drive(case: Case) -> Detection | None:
    prefix = case.python.prefix
    return Detection(f"It is {prefix}.") if prefix in case.facts.windows.on_drives else None


@Cause(
    "windows-tools-on-path",
    "A build would take one of Windows' programs for its own",
    tell="command -v nvcc cmake ninja names a folder on a Windows drive.",
    remedy="# Take that folder off PATH, or set appendWindowsPath=false in /etc/wsl.conf.",
    severity="warning",
)
def windows_tools_on_path(case: Case) -> Detection | None:
    prefix = case.python.prefix or "\0"
    tools = [path for path in case.facts.windows.on_drives if not path.startswith(prefix)]
    return Detection(f"PATH leads to {', '.join(tools)}.") if tools else None
