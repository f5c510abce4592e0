"""Every setting is declared here, once. The flags, variables and file keys derive from this."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Literal, TypedDict, TypeVar

from msgspec import Struct

from wslcuda import lockfile
from wslcuda.settings import locations, values
from wslcuda.target.base import layout

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.results import Held

T = TypeVar("T")

STACK, PROOF, MIRRORS, MACHINE = "Stack", "Checks", "Mirrors", "A described machine"
TOOLKIT, PACKAGES = "More of the toolkit", "Other packages and places"
HOSTS, OUTPUT = "Hosts", "Output"
Verb = Literal["up", "pick", "doctor"]
UP: tuple[Verb, ...] = ("up",)
PICK: tuple[Verb, ...] = ("pick",)
DOCTOR: tuple[Verb, ...] = ("doctor",)
EVERY = UP + PICK + DOCTOR


class Setting(Struct, frozen=True):
    read: Callable[[object], object]
    group: str
    help: str
    metavar: str | None = None
    """None for a switch."""
    in_project: bool = False
    """Whether ./wslcuda.yml, which may come with a cloned repository, can set it."""
    flag_only: bool = False
    short: str | None = None
    repeats: bool = False
    bare: str | None = None
    """What the flag means without a value, if it may stand so."""
    is_negatable: bool = False
    """Whether it also has a --no- flag, because without either the last answer holds."""
    needs_apt: bool = False
    """Whether it is for the system, and so cannot be had with the environment alone."""
    verbs: tuple[Verb, ...] = UP
    """`up` stands for `plan` too, and `doctor` for `verify`. Others pass over a stored value."""


class _Traits(TypedDict, total=False):
    """The optional fields of a Setting."""

    in_project: bool
    flag_only: bool
    short: str
    repeats: bool
    bare: str
    is_negatable: bool
    needs_apt: bool
    verbs: tuple[Verb, ...]


def _declare(
    default: T,
    read: Callable[[object], object],
    group: str,
    help_text: str,
    metavar: str | None = None,
    **traits: "Unpack[_Traits]",
) -> T:
    if isinstance(read, values.OneOf):
        metavar = metavar or "|".join(read.words)
    setting = Setting(read, group, help_text, metavar, **traits)
    return field(default=default, metadata={"setting": setting})


def _declare_switch(group: str, help_text: str, **traits: "Unpack[_Traits]") -> bool:
    return _declare(False, values.parse_switch, group, help_text, **traits)


def _declare_for_hosts(
    default: T,
    read: Callable[[object], object],
    help_text: str,
    metavar: str | None = None,
    **traits: "Unpack[_Traits]",
) -> T:
    """Declare a flag-only setting, so that nothing stored sends a command to other machines."""
    traits = {"verbs": EVERY, **traits, "flag_only": True}
    return _declare(default, read, HOSTS, help_text, metavar, **traits)


@dataclass(frozen=True)
class Request:
    """What the user asked for. The solver reads the settings it may settle from `Constraints`."""

    path: str | None = _declare(
        None,
        locations.parse_path,
        STACK,
        "A project's folder, such as a git clone. Its dependencies go into PATH/.venv. Default: "
        "the nearest folder that wslcuda has set up.",
        "PATH",
        flag_only=True,
        verbs=EVERY,
    )
    cuda: str | None = _declare(
        None,
        values.parse_cuda_list,
        STACK,
        "The CUDA version, such as 11.7 or 12. Default: the version that you last asked for, "
        "else the best for this machine. Repeats; the first is for torch.",
        "X.Y",
        repeats=True,
        in_project=True,
        verbs=UP + PICK,
    )
    torch: str | None = _declare(
        None,
        values.parse_torch,
        STACK,
        "The torch version, such as 2 or 1.13.1. Also: latest; none, for the toolkit alone; any, "
        "to drop an earlier choice.",
        "VERSION",
        in_project=True,
        verbs=UP + PICK,
    )
    nightly: bool | None = _declare(
        None,
        values.parse_switch,
        STACK,
        "Take the newest nightly set, or go back to releases.",
        is_negatable=True,
        in_project=True,
        verbs=UP + PICK,
    )
    python: str | None = _declare(
        None,
        locations.parse_python,
        STACK,
        "The Python of a new environment. Default: the system's, if torch has a wheel for it.",
        "X.Y|PATH",
        in_project=True,
        verbs=EVERY,
    )
    venv: str | None = _declare(
        None,
        locations.parse_path,
        STACK,
        "The virtual environment. Default: PATH/.venv, else your last environment, else "
        "~/.venvs/cuda-X.Y.",
        "PATH",
        in_project=True,
        verbs=UP + DOCTOR,
    )
    user: str | None = _declare(
        None,
        values.parse_user,
        STACK,
        "Who owns the environment. Default: you, under sudo too.",
        "NAME",
        verbs=EVERY,
    )
    purge: str = _declare(
        "conflicts",
        values.OneOf("conflicts", "all", "none"),
        STACK,
        "What to remove first; all also takes every other toolkit. Default: conflicts.",
    )
    no_build_deps: bool = _declare_switch(
        STACK, "Skip the jpeg, freetype, GDAL and Python headers.", in_project=True
    )
    build_deps: tuple[str, ...] = _declare(
        (),
        values.parse_build_deps,
        STACK,
        "Only these headers, of python, jpeg, freetype and gdal. Default: all.",
        "NAME,...",
        repeats=True,
        in_project=True,
    )
    no_system: bool = _declare_switch(
        STACK, "Only the environment. Needs no sudo.", in_project=True, verbs=UP + PICK
    )
    rootless: bool | None = _declare(
        None,
        values.parse_switch,
        STACK,
        "Put the toolkit into your home, without sudo. Default: as last time.",
        in_project=True,
        is_negatable=True,
    )
    toolkit: str | None = _declare(
        None,
        values.OneOf("auto", "always", "never"),
        STACK,
        "With PATH, whether a toolkit and the headers are installed. Default: auto, where "
        "something compiles.",
        in_project=True,
        verbs=UP + PICK,
    )
    fresh: bool = _declare_switch(
        STACK,
        "Install a new torch, even where the system's or the active Python has a torch that fits.",
    )
    install_driver: str | None = _declare(
        None,
        values.parse_driver_branch,
        STACK,
        "Install a Linux driver, unless the one here will do; BRANCH, or the newest that fits.",
        "[BRANCH]",
        bare="auto",
        needs_apt=True,
    )
    reboot: bool = _declare_switch(
        STACK, "Reboot if the new driver needs it, and carry on.", flag_only=True
    )
    locked: str | None = _declare(
        None,
        locations.parse_lock_file,
        STACK,
        f"Install exactly what a lock file holds, or refuse. Default: ./{lockfile.NAME}.",
        "[FILE]",
        bare=lockfile.NAME,
    )
    wait: bool = _declare_switch(
        STACK, "If another run is at work on the host, wait for it to end."
    )
    cpu: bool = _declare_switch(STACK, "A build without CUDA.", verbs=PICK)
    upgrade: bool = _declare_switch(
        STACK, "Replace a working torch with the newest that fits.", flag_only=True
    )

    slim: bool = _declare_switch(
        TOOLKIT, "A toolkit without profilers, debuggers, documents and samples.", in_project=True
    )
    toolkit_from: str | None = _declare(
        None,
        values.OneOf("pypi", "conda-forge", "nvidia"),
        TOOLKIT,
        "Where the toolkit of --rootless comes from. Default: PyPI for CUDA 13, conda-forge for "
        "12, NVIDIA's archives for 11.",
    )
    docker: bool = _declare_switch(
        TOOLKIT, "Also give Docker's and Podman's containers the GPU.", needs_apt=True
    )
    restart_docker: bool = _declare_switch(
        TOOLKIT, "With --docker, restart it even under the containers that the plan names."
    )
    cudnn: str | None = _declare(
        None,
        values.parse_cudnn,
        TOOLKIT,
        "Also install the cuDNN that matches the toolkit.",
        "[7|8|9]",
        bare="auto",
        needs_apt=True,
        in_project=True,
    )
    local_installer: str | None = _declare(
        None,
        locations.parse_local_installer,
        TOOLKIT,
        "Take the toolkit from NVIDIA's cuda-repo-...-local deb. Default: download it.",
        "[FILE|URL]",
        bare="auto",
        needs_apt=True,
    )
    local_installer_sha256: str | None = _declare(
        None, values.parse_sha256, TOOLKIT, "The checksum that it must have.", "HEX", needs_apt=True
    )
    packages: tuple[str, ...] = _declare(
        (),
        values.parse_packages,
        PACKAGES,
        "Which of torch, torchvision and torchaudio. Default: all; with PATH, those that it uses.",
        "NAME,...",
        repeats=True,
        in_project=True,
        verbs=UP + PICK,
    )
    with_: tuple[str, ...] = _declare(
        (),
        values.parse_texts,
        PACKAGES,
        "Also install this package, such as flash-attn. Repeats. A project keeps the package "
        "until --with none.",
        "SPEC",
        repeats=True,
        in_project=True,
        verbs=UP + PICK,
    )
    requirement: tuple[str, ...] = _declare(
        (),
        locations.parse_local_paths,
        PACKAGES,
        "Install from this dependency file. Its pins choose torch and CUDA. Repeats.",
        "FILE",
        short="-r",
        repeats=True,
        in_project=True,
        verbs=UP + PICK,
    )
    extra: tuple[str, ...] = _declare(
        (),
        values.parse_extras,
        PACKAGES,
        "An extra or a dependency group of the project. Repeats.",
        "NAME",
        repeats=True,
        in_project=True,
        verbs=UP + PICK,
    )
    entry: tuple[str, ...] = _declare(
        (),
        values.parse_texts,
        PACKAGES,
        "A script or notebook of PATH whose imports must work. Repeats. Default: those that its "
        "README runs, else the usual names.",
        "FILE",
        repeats=True,
        in_project=True,
        verbs=UP + PICK,
    )
    as_of: str | None = _declare(
        None,
        values.parse_day,
        PACKAGES,
        "Take unpinned packages as they were on that day. Default: that of the project's code, "
        "if it is over a year old.",
        "DATE|none",
        in_project=True,
        verbs=UP + PICK,
    )
    relax: bool = _declare_switch(
        PACKAGES,
        "Change the pins that cannot run on this GPU. The project's files are not edited.",
        in_project=True,
        verbs=UP + PICK,
    )
    prune: bool = _declare_switch(
        PACKAGES, "Remove what wslcuda installed for PATH, and nothing asks for any more."
    )
    kernel: bool = _declare_switch(PACKAGES, "Also register the environment as a Jupyter kernel.")
    build: str | None = _declare(
        None,
        values.OneOf("auto", "never", "always"),
        PACKAGES,
        "When extensions such as flash-attn are compiled. Default: auto, if no wheel fits.",
        verbs=UP + PICK,
    )
    wheel: tuple[str, ...] = _declare(
        (),
        locations.parse_wheels,
        PACKAGES,
        "A wheel of torch or any package, checked first. Repeats.",
        "FILE|URL",
        repeats=True,
    )
    installer: str | None = _declare(
        None,
        values.OneOf("uv", "pip"),
        PACKAGES,
        "What installs the wheels. Default: uv.",
    )
    conda: str | None = _declare(
        None,
        locations.parse_conda,
        PACKAGES,
        "A conda environment, with torch and the toolkit from conda-forge. Needs no sudo.",
        "NAME|PREFIX",
        in_project=True,
    )
    libtorch: str | None = _declare(
        None,
        locations.parse_path,
        PACKAGES,
        "Unpack libtorch there; without --venv, in place of the wheels.",
        "DIR",
    )
    libtorch_debug: bool = _declare_switch(
        PACKAGES, "Windows' debug build of libtorch.", flag_only=True, verbs=UP + PICK
    )
    no_gpu_check: bool = _declare_switch(
        PROOF, "There is no GPU here: run every check but those on a GPU.", verbs=UP + DOCTOR
    )
    no_verify: bool = _declare_switch(PROOF, "Run no checks.")
    command: tuple[str, ...] = _declare(
        (),
        values.parse_words,
        PROOF,
        "Run this in PATH and its environment, as the last check.",
        "WORD",
        repeats=True,
        flag_only=True,
    )
    deep: bool = _declare_switch(
        PROOF,
        "Import torch even where its files are untouched and its libraries load.",
        flag_only=True,
        verbs=DOCTOR,
    )
    extension: bool = _declare_switch(
        PROOF, "Also build and run a small CUDA extension.", flag_only=True, verbs=DOCTOR
    )
    model: str | None = _declare(
        None,
        values.parse_text,
        PROOF,
        "Also run this transformers model. Its output on the GPU must match the CPU's.",
        "NAME",
        flag_only=True,
        verbs=DOCTOR,
    )

    cuda_mirror: str | None = _declare(
        None,
        locations.parse_cuda_mirror,
        MIRRORS,
        "Replaces NVIDIA's .../compute/cuda/repos.",
        "URL",
    )
    cuda_key: str | None = _declare(
        None,
        values.parse_fingerprint,
        MIRRORS,
        "The key to expect, for a mirror that signs with its own.",
        "FINGERPRINT",
    )
    torch_mirror: str | None = _declare(
        None,
        locations.parse_torch_mirror,
        MIRRORS,
        "Replaces PyTorch's .../whl; pypi where PyPI's own wheel is the wanted build.",
        "URL|pypi",
        verbs=EVERY,
    )
    pypi_mirror: str | None = _declare(
        None,
        locations.parse_mirror,
        MIRRORS,
        "Replaces PyPI's simple index.",
        "URL",
        verbs=EVERY,
    )
    python_mirror: str | None = _declare(
        None,
        locations.parse_mirror,
        MIRRORS,
        "Replaces uv's JSON list of Python downloads.",
        "URL",
    )
    conda_mirror: str | None = _declare(
        None,
        locations.parse_mirror,
        MIRRORS,
        "Replaces conda-forge, where a toolkit, gcc or Python's headers come from there.",
        "URL",
    )
    container_mirror: str | None = _declare(
        None,
        locations.parse_apt_url,
        MIRRORS,
        "Replaces NVIDIA's .../libnvidia-container. --cuda-key names its key too.",
        "URL",
    )
    addon_mirror: tuple[str, ...] = _declare(
        (),
        locations.parse_addon_mirrors,
        MIRRORS,
        "Replaces a host of prebuilt extensions. extra=URL adds an index; none turns all off. "
        "Repeats.",
        "HOST=URL|none",
        repeats=True,
        verbs=UP + PICK,
    )
    via_controller: bool = _declare_switch(
        MIRRORS, "Download here, once for all hosts, and pass the files on over SSH."
    )
    bundle: str | None = _declare(
        None,
        locations.parse_local_path,
        MIRRORS,
        "Install the stack of this file from wslcuda bundle, with no network.",
        "FILE",
    )
    bundle_sha256: str | None = _declare(
        None,
        values.parse_sha256,
        MIRRORS,
        "The hash that the bundle must have, as wslcuda bundle printed it.",
        "HASH",
    )
    proxy: str | None = _declare(
        None,
        locations.parse_proxy,
        MIRRORS,
        "The proxy for all downloads. Default: the host's https_proxy and the like, else yours.",
        "URL|none",
        verbs=UP + PICK,
    )
    ca_file: str | None = _declare(
        None,
        locations.parse_local_path,
        MIRRORS,
        "Certificates to trust beside the system's and those in SSL_CERT_FILE.",
        "FILE",
        verbs=UP + PICK,
    )
    offline: bool = _declare_switch(
        MIRRORS, "Choose torch without asking PyTorch's index. Downloads still happen.", verbs=EVERY
    )
    refresh: bool = _declare_switch(
        MIRRORS,
        "Ask the index anew; its pages are kept for 10 minutes.",
        flag_only=True,
        verbs=PICK,
    )

    host: tuple[str, ...] = _declare_for_hosts(
        (),
        locations.parse_hosts,
        "A host to reach over SSH. Repeats.",
        "[USER@]HOST[:PORT]",
        short="-H",
        repeats=True,
    )
    inventory: tuple[str, ...] = _declare_for_hosts(
        (),
        values.parse_texts,
        "An inventory of Ansible's. Repeats.",
        "INVENTORY",
        short="-i",
        repeats=True,
    )
    limit: str | None = _declare_for_hosts(
        None, values.parse_text, "Only these of its hosts.", "PATTERN", short="-l"
    )
    vault_password_file: str | None = _declare_for_hosts(
        None, values.parse_text, "For the inventory's vault.", "FILE"
    )
    accept_new_host_keys: bool = _declare_for_hosts(
        False,
        values.parse_switch,
        "Trust and store the SSH key of an unknown host; never a changed key.",
    )
    timeout: int = _declare_for_hosts(
        15, values.parse_count, "How long a host may take to answer. Default: 15.", "SECONDS"
    )
    serial: int | None = _declare_for_hosts(
        None,
        values.parse_count,
        "Change this many hosts at a time, each batch gated on verify.",
        "N",
        verbs=UP,
    )
    max_fail: int | None = _declare_for_hosts(
        None,
        values.parse_count_from_zero,
        "Start no further host once more than N have failed. Default with --serial: 0.",
        "N",
        verbs=UP,
    )
    forks: int = _declare_for_hosts(
        10, values.parse_count, "The most hosts that change at once. Default: 10.", "N", verbs=UP
    )

    gpu: tuple[str, ...] = _declare(
        (),
        values.parse_gpu_names,
        MACHINE,
        "Build for this GPU, such as rtx4090. It replaces those found here. Repeats.",
        "NAME|sm_86",
        repeats=True,
        verbs=EVERY,
    )
    from_: str | None = _declare(
        None,
        values.parse_text,
        MACHINE,
        "A snapshot of doctor's, in place of a machine.",
        "FILE",
        flag_only=True,
        verbs=EVERY,
    )
    driver: str | None = _declare(
        None, values.parse_driver, MACHINE, "The driver to build for.", "VERSION", verbs=UP + PICK
    )
    os: str | None = _declare(
        None,
        values.OneOf("wsl2", "linux", "windows", "macos", wsl="wsl2"),
        MACHINE,
        "Another machine's system.",
        verbs=PICK,
    )
    distro: str | None = _declare(
        None,
        values.parse_distro,
        MACHINE,
        "Its distro, such as ubuntu:24.04, or macos:13.",
        "NAME:VERSION",
        verbs=PICK,
    )
    arch: str | None = _declare(
        None,
        values.parse_arch,
        MACHINE,
        "Its processor. Default: x86_64, or arm64 for macOS.",
        "x86_64|aarch64",
        verbs=PICK,
    )

    format: str | None = _declare(
        None,
        values.OneOf(*values.FORMATS),
        OUTPUT,
        "Print only the text to paste. One of: " + ", ".join(values.FORMATS) + ".",
        "NAME",
        flag_only=True,
        verbs=PICK,
    )

    verb: Verb = "up"
    index_consent: Literal["given", "ask", "none"] = "none"
    """Whether an index that a file names may be asked. `plan` and `pick` have nobody to ask."""
    held: "tuple[Held, ...]" = ()
    """The bounds to try, after the project's imports have failed."""
    toolkit_need: str | None = None
    """Why a toolkit is needed after all, once a build has asked for nvcc."""
    bundle_output: str | None = None
    """The file that `bundle` writes, for which it solves as `up` does."""
    before_relay: "Request | None" = None
    """The request as it was given, where its mirrors have become the relay's."""
    typed: tuple[str, ...] = ()
    """The settings that were given directly. A suggested command repeats them."""
    logins: tuple[tuple[str, str, str], ...] = field(default=(), repr=False)
    """Each URL's user and password. The URLs above are without them, so any may be shown."""
    lock: lockfile.Lock | None = None
    """What the file `locked` holds."""
    extra_toolkits: tuple[str, ...] = ()
    """The further values of `cuda`."""
    from_project_file: tuple[str, ...] = ()
    """The settings that ./wslcuda.yml gave."""
    project_root: str | None = None
    """The folder of the project whose files this request names."""
    forgotten: tuple[str, ...] = ()
    """The settings that were given as none, so that an earlier run's value does not count."""
    earlier_with: tuple[str, ...] = ()
    """Those of `with_` that an earlier run of this project was given."""

    @property
    def is_for_libtorch(self) -> bool:
        return self.format == "libtorch" or bool(self.libtorch)

    @property
    def names_packages(self) -> bool:
        return bool(self.path or self.with_ or self.requirement)

    @property
    def needs_python(self) -> bool:
        return bool(self.venv) or not self.is_for_libtorch

    def format_command(self, **changes: object) -> str:
        """Return the command line with the settings that were typed, and with `changes`.

        None drops a setting. `verb` and `extra_toolkits` can be changed too.
        """
        if self.before_relay:  # The relay's URLs end with this run.
            given_mirrors = {
                name: getattr(self.before_relay, name)
                for name, value in changes.items()
                if name.endswith("_mirror") and value == getattr(self, name)
            }
            return self.before_relay.format_command(**changes | given_mirrors)
        given = {
            name: getattr(self, name) or ("none" if name in self.forgotten else getattr(self, name))
            for name in self.typed
        } | changes
        if isinstance(specs := given.get("with_"), tuple):
            given["with_"] = tuple(spec for spec in specs if spec not in self.earlier_with)
        if given.get("cuda") and "cuda" in self.typed:
            others = list_values(given.get("extra_toolkits", self.extra_toolkits))
            given["cuda"] = tuple(dict.fromkeys([given["cuda"], *others]))
        flags = {name: _format_words(name, given.get(name)) for name in SETTINGS}
        verb = [str(given.get("verb", self.verb))]
        used = {name for name in flags if flags[name]}
        # What no bundle holds, such as a driver, is still for `up` on that host.
        if self.bundle_output and "verb" not in given and used <= {"path", *list_bundle_settings()}:
            verb = ["bundle", "-o", self.bundle_output]
        flags["command"] = flags.pop("command")  # All that follows -- is its own.
        return shlex.join(["wslcuda", *verb, *(word for words in flags.values() for word in words)])


REMEMBERED_MIRRORS = ("cuda_mirror", "torch_mirror", "pypi_mirror", "python_mirror", "conda_mirror")
REMEMBERED_BY_A_PROJECT = ("with_", "requirement", "extra", "entry")
SETTINGS: dict[str, Setting] = {
    declared.name: declared.metadata["setting"] for declared in fields(Request) if declared.metadata
}


def list_settings(verb: Verb) -> list[str]:
    return [name for name, setting in SETTINGS.items() if verb in setting.verbs]


def list_bundle_settings() -> list[str]:
    """List the settings of `up` that `bundle` has flags for."""
    return [
        *(
            "cuda",
            "torch",
            "nightly",
            "python",
            "packages",
            "with_",
            "requirement",
            "extra",
            "entry",
        ),
        *("as_of", "relax", "kernel", "no_system", "rootless", "toolkit_from", "slim", "toolkit"),
        *("no_build_deps", "build_deps", "from_", "gpu", "driver", "no_gpu_check", "cuda_mirror"),
        *("cuda_key", "torch_mirror", "pypi_mirror", "python_mirror", "conda_mirror"),
        *("addon_mirror", "proxy", "ca_file"),
        *(name for name in list_settings("pick") if SETTINGS[name].group == HOSTS),
    ]


def format_flag(name: str) -> str:
    arguments = {"path": "PATH", "command": "-- COMMAND"}
    return arguments.get(name) or "--" + format_key(name).replace("_", "-")


def format_key(name: str) -> str:
    """Spell a setting for a file or a variable, without the underscore of `with_` or `from_`."""
    return name.rstrip("_")


def _format_words(name: str, value: object) -> list[str]:
    """Return the words of a command line that give a setting this value."""
    setting = SETTINGS[name]
    flag = setting.short or format_flag(name)
    if name == "path" and value:
        return ["." if value == layout.make_absolute(".") else str(value)]
    if value is True or (value and value == setting.bare):
        return [flag]
    if value is False:
        return ["--no-" + flag[2:]] if setting.is_negatable else []
    if value in (None, (), ""):
        return []
    items = [str(item) for item in list_values(value)]
    if name == "command":
        return ["--", *items]
    if name in ("packages", "build_deps"):
        return [flag, ",".join(items)]
    return [word for item in items for word in (flag, item)]


def list_values(value: object) -> tuple[object, ...]:
    """Return the values of a setting that repeats, or the one value of any other."""
    return value if isinstance(value, tuple) else (value,)
