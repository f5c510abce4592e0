"""These causes lie in the libraries that torch loads, and in where it looks for them."""

import os
import re
import shlex

from wslcuda.diagnosis import fixes, parties
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import Cause, Detection, LogPattern

_STUB_LIBRARY = 34


@Cause(
    "stub-libcuda",
    "Programs load the toolkit's link-time stub in place of the driver",
    tell="LD_LIBRARY_PATH has a folder named stubs.",
    remedy=(
        "# Take the stubs folder out of LD_LIBRARY_PATH; it is for linking only.\n"
        "unset LD_LIBRARY_PATH"
    ),
    patterns=[
        r"driver is a stub library|cuda_error_stub_library|cudaerrorstublibrary"
        r"|stub version of nvml",
        LogPattern(r"cuinit results in unknown_cuda_error|cuinit.{0,30}\b34\b", 0.9),
    ],
    explains=("cuda-unavailable",),
)
def stub_libcuda(case: Case) -> Detection | None:
    folders = case.facts.library_folders
    stubs = [
        folder
        for folder in folders
        if os.path.basename(folder.rstrip("/")) == "stubs"
        and any(name.startswith("libcuda.so") for name in folders[folder])
    ]
    if stubs:
        # Without the versioned name, only programs that ask for libcuda.so get it.
        is_total = any("libcuda.so.1" in folders[folder] for folder in stubs)
        return Detection(
            f"LD_LIBRARY_PATH has {stubs[0]}.",
            fixes.suggest_library_path_without(case, stubs),
            None if is_total else "warning",
        )
    if case.cu_init == _STUB_LIBRARY:
        fix = (
            "# Take the stubs folder out of the file that this names, then run sudo ldconfig:\n"
            "grep -r stubs /etc/ld.so.conf.d"
        )
        return Detection("cuInit returns 34, stub library.", fix)
    return None


@Cause(
    "ld-library-path-shadows-bundled-libs",
    "LD_LIBRARY_PATH replaces a library that comes with torch",
    tell="it works with LD_LIBRARY_PATH unset.",
    remedy="unset LD_LIBRARY_PATH",
    patterns=[
        r"cudnn version incompatibility|cudnn_status_(?:sublibrary_)?version_mismatch"
        r"|loaded runtime cudnn library",
        LogPattern(
            r"undefined symbol:? ?(?:__nvjitlink|cublas|cudnn|_zn\d+cudnn)\w+"
            r"|symbol cublas\w+,? version \S+ not defined",
            0.8,
        ),
        LogPattern(
            r"undefined symbol:? ?nccl\w+"
            r"|could not load library libcudnn_\w+\.so(?![\d.]* error: lib(?:cuda|nvrtc)\.so:)",
            0.4,
        ),
    ],
    judge=lambda log: (-0.5, "") if log.package in parties.NEIGHBOURS else None,
    explains=("torch-import-fails", "cuda-unavailable"),
)
def ld_library_path_shadows_bundled_libs(case: Case) -> Detection | None:
    python, has_failed = case.python, bool(case.find_import_error("torch", r"symbol|version"))

    def shadows(folder: str, name: str) -> bool:
        if name not in python.libraries or name.startswith("libcuda.") or "-packages/" in folder:
            return False
        # A toolkit's folder is there on many machines, and the wheels' own paths mostly outrank it.
        foreign = (os.path.basename(path) for path in python.loaded if "-packages/" not in path)
        was_loaded = any(library.startswith(name) for library in foreign)
        return was_loaded or has_failed or name.startswith("libcudnn")

    shadowing = {
        folder: name
        for folder, names in case.facts.library_folders.items()
        for name in reversed(names)
        if shadows(folder, name)
    }
    if not shadowing:
        return None
    evidence = " ".join(
        f"{folder} has a {name}, as the wheels do." for folder, name in shadowing.items()
    )
    return Detection(
        evidence,
        fixes.suggest_library_path_without(case, list(shadowing)),
        "error" if has_failed else "warning",
    )


@Cause(
    "libnvrtc-so-not-found",
    "cuDNN 8.7 asks for libnvrtc.so, a name that only a toolkit has",
    tell="the message names libnvrtc.so, with no version after it.",
    remedy="# This links the wheel's own beside cuDNN:\nwslcuda up --no-system --venv PATH",
    severity="warning",
    patterns=[r"libnvrtc\.so: cannot open shared object"],
)
def libnvrtc_so_not_found(case: Case) -> Detection | None:
    libraries = case.python.libraries
    cudnn = libraries.get("libcudnn_cnn_infer.so.8")
    nvrtc = [path for name, path in libraries.items() if re.match(r"libnvrtc(-\w{8})?\.so\.", name)]
    # torch for CUDA 11.8 had that cuDNN up to 2.3.
    is_exposed = case.torch_cuda == "11.8" and "libnvrtc.so" not in libraries
    if not (is_exposed and cudnn and nvrtc) or case.machine.toolkits:
        return None
    link = os.path.dirname(cudnn) + "/libnvrtc.so"
    return Detection(
        f"There is no libnvrtc.so, and {cudnn} may need it for a convolution.",
        fixes.suggest_torch(case)
        if fixes.can_up_repair(case)
        else shlex.join(["ln", "-s", nvrtc[0], link]),
    )
