"""Stand-ins for NVIDIA's packages: the known names and dependencies, with next to no content."""

from dataclasses import dataclass, field

from tests.lab.cache import LAB

# The newest gcc that the stand-in nvcc accepts, and its newest target.
SERIES = {
    "10.1": (8, 75),
    "10.2": (8, 75),
    "11.1": (10, 86),
    "11.6": (11, 87),
    "11.7": (11, 87),
    "11.8": (11, 90),
    "12.4": (13, 90),
    "12.6": (13, 90),
    "13.2": (15, 121),
}
KERNEL = "6.1.0-lab"
DKMS = "dkms (>= 3.1.8)"  # Newer than the distros' own.
_LIBRARIES = [
    "cuda-nvrtc",
    "libcublas",
    "libcufft",
    "libcufile",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libnpp",
    "libnvjpeg",
]


@dataclass
class Package:
    name: str
    version: str
    depends: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    scripts: dict = field(default_factory=dict)
    conflicts: list = field(default_factory=list)
    compression: str = "none"


def toolkit(series, native):
    """In a distro's own repository, unlike wsl-ubuntu, the runtime depends on the driver."""
    graph = {
        "cuda": ["cuda-runtime", "cuda-toolkit", "cuda-demo-suite"],
        "cuda-runtime": ["cuda-libraries"],
        "cuda-demo-suite": ["cuda-runtime"],
        "cuda-toolkit": [
            "cuda-compiler",
            "cuda-libraries",
            "cuda-libraries-dev",
            "cuda-tools",
            "cuda-documentation",
            "cuda-nvml-dev",
        ],
        "cuda-compiler": ["cuda-nvcc", "cuda-cuobjdump"],
        "cuda-nvcc": ["cuda-cudart-dev"],
        "cuda-cudart-dev": ["cuda-cudart", "cuda-cccl", "cuda-driver-dev"],
        "cuda-libraries": ["cuda-cudart", *_LIBRARIES],
        "cuda-libraries-dev": ["cuda-cudart-dev", *(name + "-dev" for name in _LIBRARIES)],
        **{name + "-dev": [name] for name in _LIBRARIES},
        "cuda-tools": ["cuda-command-line-tools", "cuda-visual-tools", "gds-tools"],
        "gds-tools": ["libcufile-dev"],
        "cuda-command-line-tools": ["cuda-cupti", "cuda-gdb"],
        "cuda-visual-tools": ["cuda-nsight-systems"],
    }
    major, minor = series.split(".")
    suffix, version, home = f"-{major}-{minor}", series + ".1-1", f"usr/local/cuda-{series}"
    profiler = f"nsight-systems-20{major}.{minor}"
    config = [
        f"cuda-toolkit{suffix}-config-common",
        f"cuda-toolkit-{major}-config-common",
        "cuda-toolkit-config-common",
    ]
    outside = {
        "cuda-nvcc": ["build-essential"],
        "cuda-cudart": config,
        "cuda-nsight-systems": [profiler],
        "cuda-runtime": ["cuda-drivers (>= 515)"] if native else [],
        "libcufile": ["liburcu6"] if series == "11.6" else [],
    }
    gcc, target = SERIES[series]
    nvcc = (LAB / "stand_ins" / "nvcc").read_text()
    contents = {
        "cuda-nvcc": {
            f"{home}/bin/nvcc": nvcc.replace("@SERIES@", series)
            .replace("@GCC@", str(gcc))
            .replace("@TARGET@", str(target)),
            f"{home}/nvvm/bin/cicc": "stand-in\n",
        },
        "cuda-cudart-dev": {f"{home}/include/cuda_runtime.h": "/* stand-in */\n"},
    }
    for stem in sorted({*graph, *(part for parts in graph.values() for part in parts)}):
        depends = [f"{part}{suffix} (>= {series}.0)" for part in graph.get(stem, [])] + outside.get(
            stem, []
        )
        yield Package(
            stem + suffix,
            version,
            depends,
            contents.get(stem, {f"{home}/share/{stem}": "stand-in\n"}),
        )
    needs_tinfo = series in ("11.7", "11.8", "12.4")
    yield Package(
        profiler,
        version,
        ["libtinfo5"] if needs_tinfo else [],
        {f"opt/nvidia/{profiler}/README": "stand-in\n"},
    )
    links = [("cuda", "/usr/local/cuda"), (f"cuda-{major}", f"/usr/local/cuda-{major}")]
    scripts = {
        # Real scripts print, and fail where they cannot: fontconfig's and DKMS's do.
        "postinst": "[ -e /etc/lab-quiet ] || echo Configuring || exit 1\n"
        + "".join(
            f"update-alternatives --install {link} {name} /{home} {major}{minor}\n"
            for name, link in links
        ),
        "prerm": "".join(
            f'[ "$1" != remove ] || update-alternatives --remove {name} /{home}\n'
            for name, _ in links
        ),
    }
    yield Package(config[0], version, files={f"{home}/version.json": "{}\n"}, scripts=scripts)
    yield Package(config[1], version)
    yield Package(
        config[2], version, files={"etc/ld.so.conf.d/000_cuda.conf": "/usr/local/cuda/lib64\n"}
    )


def toolkit_10(series):
    """Before 11, libraries are cuda-*, cuBLAS has no series, and the default is a plain link."""
    suffix, home = "-" + series.replace(".", "-"), f"usr/local/cuda-{series}"
    modern = {each.name: each for each in toolkit(series, native=True)}
    parts = ["cuda-nvcc", "cuda-cudart-dev", "cuda-cufft"]
    graph = {
        "cuda": [f"cuda-runtime{suffix}", f"cuda-toolkit{suffix}"],
        "cuda-runtime": [f"cuda-cufft{suffix}", "cuda-drivers (>= 418)"],
        "cuda-toolkit": [*(each + suffix for each in parts), "libcublas10"],
        "cuda-nvcc": ["build-essential"],
        "cuda-cudart-dev": [],
        "cuda-cufft": [],
    }
    for stem, depends in graph.items():
        files = (
            modern[stem + suffix].files if stem in parts[:2] else {f"{home}/share/{stem}": "-\n"}
        )
        link = (
            {"postinst": f"ln -sfn cuda-{series} /usr/local/cuda\n"}
            if stem == "cuda-toolkit"
            else {}
        )
        yield Package(stem + suffix, series + ".89-1", depends, files, link)
    yield Package("libcublas10", series + ".2-1")


def cudnn(version, series):
    """Its library is compiled when it is installed, and knows only its versions."""
    major, minor, patch = map(int, version.split(".")[:3])
    number = major * (10000 if major >= 9 else 1000) + minor * 100 + patch
    cuda_major, cuda_minor = map(int, series.split("."))
    suffix, ending = (f"-cuda-{cuda_major}", "-1") if major >= 9 else ("", f"-1+cuda{series}")
    source = (
        f"long cudnnGetVersion() {{ return {number}; }} "
        f"long cudnnGetCudartVersion() {{ return {cuda_major * 1000 + cuda_minor * 10}; }}"
    )
    library, name = f"/usr/lib/libcudnn.so.{major}", f"libcudnn{major}{suffix}"
    scripts = {
        "postinst": f"echo '{source}' | gcc -x c -shared -o {library} -\n",
        "prerm": f"rm -f {library}\n",
    }
    yield Package(name, version + ending, scripts=scripts)
    yield Package(
        f"libcudnn{major}-dev{suffix}", version + ending, [f"{name} (= {version}{ending})"]
    )


def beside_the_toolkits():
    """A distro's own repository adds drivers newer than Debian's, and the container toolkit."""
    return [
        *driver("580.95-1"),
        *driver("620.70-1"),
        Package("libnvidia-container1", "1.20.2-1"),
        Package("nvidia-container-toolkit", "1.20.2-1", ["libnvidia-container1"]),
        Package(f"linux-headers-{KERNEL}", "1"),
        Package("dkms", "1:3.2.1-1"),
        Package("nvlsm", "2025.06.5-1"),
    ]


def driver(version):
    """From branch 620 on, cuda-drivers too means the open module."""
    is_old = version < "620"
    closed = "nvidia-kernel-dkms" if is_old else "nvidia-kernel-open-dkms"
    library = f"libcuda1 (= {version})"
    yield Package("libcuda1", version, files={"usr/lib/x86_64-linux-gnu/libcuda.so.lab": version})
    yield Package("nvidia-kernel-open-dkms", version, [DKMS], conflicts=["nvidia-kernel-dkms"])
    yield from [Package("nvidia-kernel-dkms", version, [DKMS])] * is_old
    yield Package("nvidia-open", version, [library, f"nvidia-kernel-open-dkms (= {version})"])
    yield Package("cuda-drivers", version, [library, f"{closed} (= {version})"])
    yield Package("nvidia-fabricmanager", version)


def ubuntu_driver(version):
    """Up to branch 580, NVIDIA's packages for Ubuntu have the names of Ubuntu's own."""
    library, module = "libnvidia-compute-580", "nvidia-dkms-580-open"
    yield Package(library, version)
    yield Package(module, version)
    yield Package("nvidia-utils-580", version, [f"{library} (= {version})"])
    yield Package("nvidia-headless-580-open", version, [f"{library} (= {version})", module])
