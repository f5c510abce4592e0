"""Read versions, names and switches as people type them. A bad one is a ValueError."""

import os
import re
import shlex

from wslcuda.catalog import cuda as cuda_catalog
from wslcuda.catalog import distros, gpus
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks import torch_checks

FORMATS = ("pip", "uv", "conda", "requirements", "pyproject", "dockerfile", "libtorch")
BUILD_DEPS = {
    "python": ("python3-dev",),
    "jpeg": ("libjpeg-dev", "pkg-config", "zlib1g-dev"),
    "freetype": ("libfreetype-dev", "pkg-config", "zlib1g-dev"),
    "gdal": ("gdal-bin", "libgdal-dev"),
}
_CODE_NAMES = {
    "bionic": "ubuntu:18.04",
    "focal": "ubuntu:20.04",
    "jammy": "ubuntu:22.04",
    "noble": "ubuntu:24.04",
    "questing": "ubuntu:25.10",
    "resolute": "ubuntu:26.04",
    "bullseye": "debian:11",
    "bookworm": "debian:12",
    "trixie": "debian:13",
}


def parse_text(value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"expected one value, not {type(value).__name__}")
    stripped = str(value).strip()
    if not stripped or not stripped.isprintable():
        raise ValueError("it is empty, or holds a character that cannot be printed")
    return stripped


def require_match(value: object, pattern: str, expected: str) -> re.Match[str]:
    given = parse_text(value)
    match = re.fullmatch(pattern, given, re.ASCII | re.IGNORECASE)
    if match is None:
        raise ValueError(f"{given!r} is not {expected}")
    return match


class OneOf:
    """A reader of one of some words, in any case. `aliases` are other spellings of them."""

    def __init__(self, *words: str, **aliases: str) -> None:
        self.words, self._aliases = words, aliases

    def list_spellings(self) -> list[str]:
        return [*self.words, *self._aliases]

    def __call__(self, value: object) -> str:
        expected = ", ".join(self.words[:-1]) + " or " + self.words[-1]
        word = require_match(value, "|".join(self.list_spellings()), expected).group().lower()
        return self._aliases.get(word, word)


def parse_cuda(value: object) -> str:
    major, series = r"(?:cu)?(9|1\d)(?:\.[x*])?", r"([1-9]\d?)[.-](\d\d?)(?:\.\d+)?"
    pattern = rf"(?:cuda[ -]?|v)?(?:{major}|{series})|cu([1-9]\d?)(\d)"
    match = require_match(value, pattern, "a CUDA version such as 11.7, 11-7, cu117 or 12")
    return ".".join(filter(None, match.groups()))


class SeveralSeries(str):
    """Several values of --cuda. Its text is the first."""

    others: tuple[str, ...]


def parse_cuda_list(value: object) -> SeveralSeries:
    every = list(dict.fromkeys(map(parse_cuda, _split_list(value))))
    series = SeveralSeries(every[0])
    series.others = tuple(every[1:])
    return series


def _split_list(value: object) -> tuple[str, ...]:
    """Read a list, or words between commas."""
    words = parse_texts([word for given in parse_texts(value) for word in given.split(",")])
    if not words:
        raise ValueError("the list is empty")
    return words


def parse_torch(value: object) -> str:
    refuse_float(value)
    exact = r"\d+\.\d+(?:\.\d+)?(?:\.dev\d{8})?(?:\+cu[1-9]\d\d?|\+cpu)?"
    pattern = rf"(none|any|latest)|v?(?:({exact})|(\d(?:\.\d+)?)(?:\.[x*])?)"
    match = require_match(
        value, pattern, "a version such as 2, 1.13.1 or 1.13.1+cu117, latest or none"
    )
    return "".join(filter(None, match.groups())).lower()


def find_torch_series(version: str | None) -> str | None:
    """Return the CUDA series that a version such as 1.13.1+cu117 names."""
    variant = (version or "").partition("+")[2]
    return cuda_catalog.parse_variant(variant) if variant.startswith("cu") else None


def refuse_float(value: object) -> None:
    if isinstance(value, float):
        raise ValueError(
            f"write it in quotes: as a number, {value}0 and {value} are the same. An INI host "
            f"line takes one pair off, so there write '\"{value}0\"' or '\"{value}\"'"
        )


def parse_packages(value: object) -> tuple[str, ...]:
    from wslcuda.target.envs import venv_state  # Slow to import, and --help needs none of it.

    known = venv_state.MATCHED_SET
    pattern, expected = "(?:torch)?(vision|audio)|torch", "one of " + ", ".join(known)
    words = (word for item in _split_list(value) for word in item.split())
    named = {"torch" + (require_match(word, pattern, expected)[1] or "").lower() for word in words}
    return tuple(name for name in known if name == "torch" or name in named)


def parse_build_deps(value: object) -> tuple[str, ...]:
    pattern, expected = "|".join(BUILD_DEPS), "one of " + ", ".join(BUILD_DEPS)
    words = (word for item in _split_list(value) for word in item.split())
    named = {require_match(word, pattern, expected).group().lower() for word in words}
    return tuple(name for name in BUILD_DEPS if name in named)


def parse_cudnn(value: object) -> str | None:
    match = require_match(str(value), "([789])|(auto|true|yes|on|1)|false|no|off|0", "7, 8 or 9")
    return match.group(1) or ("auto" if match.group(2) else None)


def parse_sha256(value: object) -> str:
    return require_match(value, "(?:sha256[:=])?([0-9a-f]{64})", "a sha256 of 64 hex digits")[
        1
    ].lower()


def parse_user(value: object) -> str:
    return require_match(value, r"\w[\w.@-]*\$?", "a user name").group()


def parse_switch(value: object) -> bool:
    if isinstance(value, bool):
        return value
    match = require_match(value, "(1|true|yes|on)|0|false|no|off", "true or false")
    return bool(match.group(1))


def parse_fingerprint(value: object) -> str:
    from wslcuda.target.nvidia import repository

    if isinstance(value, int | float):
        raise ValueError("write it in quotes: it has been read as a number")
    try:
        return repository.require_fingerprint(parse_text(value))
    except Problem as problem:
        raise ValueError(problem.message) from None


def parse_gpu_names(value: object) -> tuple[str, ...]:
    names = parse_texts(value if isinstance(value, list | tuple) else parse_text(value).split(","))
    for name in names:
        chips = gpus.list_capabilities(name)
        if not chips:
            near = gpus.list_similar_names(name)
            guess = f"did you mean {' or '.join(near)}? Else " if near else ""
            raise ValueError(
                f"{name!r} is not a known GPU; {guess}give its capability, such as sm_86"
            )
        # Kernels for the oldest chip also serve the others of its major.
        if len({parse_version(chip)[0] for chip in chips}) > 1:
            choices = " or ".join(map(torch_checks.format_sm, chips))
            raise ValueError(f"{name!r} was sold with several chips; give {choices}")
    return names


def parse_driver(value: object) -> str:
    refuse_float(value)
    return require_match(value, r"\d{3}(\.\d+){0,2}", "a driver version such as 551.61").group()


def parse_distro(value: object) -> str:
    """Read a distro as lsb_release and /etc/os-release print it, or by its code name."""
    last_word = re.split("[: -]", parse_text(value).lower())[-1]
    if last_word in _CODE_NAMES:
        return _CODE_NAMES[last_word]
    value = re.sub(r"(?i)^red ?hat( enterprise)?", "rhel", parse_text(value))
    pattern = r"([a-z]+?)(?: gnu/linux| ?linux)?(?: release)?[: -]?"
    pattern += r"(\d+)(\.\d+)?(?:\.\d+)?(?: lts)?(?: \([a-z ]+\))?"
    family, major, minor = require_match(value, pattern, "a distro such as ubuntu:24.04").groups("")
    family = {"alma": "almalinux", "amazon": "amzn", "al": "amzn"}.get(
        family.lower(), family.lower()
    )
    if family == "ubuntu" and not minor:  # As in ubuntu2204, or Ubuntu 22.
        major, minor = major[:2], "." + (major[2:] or "04")
    name = f"{family}:{major}{minor if family in ('ubuntu', 'macos') else ''}"
    if name not in distros.load_distros() and not name.startswith("macos:"):
        known = ", ".join(distros.load_distros())
        raise ValueError(f"{name} is none of {known}; for any other, give --os linux alone")
    return name


def parse_arch(value: object) -> str:
    match = require_match(value, "(x86[_-]64|amd64|x64)|aarch64|arm64|sbsa", "x86_64 or aarch64")
    return "x86_64" if match.group(1) else "aarch64"


def parse_driver_branch(value: object) -> str | None:
    if isinstance(value, bool):
        return "auto" if value else None
    match = require_match(value, r"(\d{3})|(auto|true|yes|1)|false|no|0", "a branch such as 580")
    return match.group(1) or ("auto" if match.group(2) else None)


def parse_texts(value: object) -> tuple[str, ...]:
    return tuple(map(parse_text, value if isinstance(value, list | tuple) else [value]))


def parse_words(value: object) -> tuple[str, ...]:
    """Read a command. Its words stay as they are, and one text is split as a shell would."""
    words = shlex.split(value) if isinstance(value, str) else value
    if not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
        raise ValueError(f"{value!r} is not a command")
    return tuple(words)


def parse_extras(value: object) -> tuple[str, ...]:
    names = (name.strip() for given in parse_texts(value) for name in given.split(","))
    return tuple(require_match(name, r"[a-z0-9][\w.-]*", "an extra's name")[0] for name in names)


def parse_day(value: object) -> str:
    from datetime import date

    given = value.isoformat()[:10] if isinstance(value, date) else value
    pattern = r"none|(2\d\d\d)[-/](\d\d?)[-/](\d\d?)"
    match = require_match(given, pattern, "a day such as 2023-04-17, or none")
    return date(*map(int, match.groups())).isoformat() if match[1] else "none"


def parse_count(value: object) -> int:
    return int(require_match(value, r"[1-9]\d{0,5}", "a whole number from 1").group())


def parse_count_from_zero(value: object) -> int:
    return int(require_match(value, r"\d{1,6}", "a whole number").group())
