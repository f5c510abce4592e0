"""Undo what terminals, notebooks and Docker do to a log on its way to a paste."""

import itertools
import re

_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
# Terminals draw boxes around errors, and editors curl their quotes.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d`\u2502\u2503", "''\"\"'||")
_PREFIXES = (
    r"[\w.-]{1,60} {1,20}\| ?",  # Compose
    r"#\d{1,4} (?:\d{1,5}\.\d{1,3} )?",  # BuildKit
    r"\d{1,5}\.\d{1,3} ",  # Its summary of a failed step
    r"\d{4}-\d\d-\d\d[T ][\d:.,]{8,20}(?:Z|[+-][\d:]{4,5})?:? ",
    r"\[[\w ./:,-]{1,50}\]:? ",  # torchrun's ranks, kubectl's pods, Jupyter's server
    r"\(\w{1,30} pid=\d{1,8}\) ",  # Ray and vllm
    r"(?:In |Out) ?\[[\d *]{1,5}\]: ?",
    r" {0,8}-{1,4}> {1,4}\d{1,5} ",  # A notebook's arrow
    r"> ",
    r" {0,8}\| ?",
)
_PREFIX = re.compile("(?:" + "|".join(_PREFIXES) + "){0,3}")
_NARROWEST = 20
_END = 40_000
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")
_TROUBLE = re.compile(
    r"error|fail|fatal|warn|not |n't |no |unable|kill|fault|missing|undefined|unsupported|invalid"
    r"|false|depends|requires|mismatch|out of|too |conflict|nvrm|wsl|rtx|torch[ =:-]{1,2}\d|^e: "
)


def shorten(text: str) -> str:
    """Cut a long log down to its two ends, and the distinct lines between that speak of trouble."""
    if len(text) <= 4 * _END:
        return text
    lines = re.findall(r"[^\r\n]{1,2000}\S{0,400}", text[_END:-_END])
    kept: dict[str, str] = {}
    for place, line in enumerate(lines):
        shape = line.translate(_WITHOUT_DIGITS)
        if shape not in kept:
            is_trouble = _TROUBLE.search(line.lower())
            kept[shape] = "\n".join(lines[max(place - 1, 0) : place + 2]) if is_trouble else ""
    middle = "\n".join(filter(None, kept.values()))
    middle = middle if len(middle) <= 4 * _END else f"{middle[: 2 * _END]}\n{middle[-2 * _END :]}"
    # The cuts fall within lines, so those are given whole.
    return f"{text[: _END + 2000]}\n{middle}\n{text[-_END - 2000 :]}"


def list_readings(text: str) -> list[str]:
    """Return the text with its lines apart, and if that differs, with wrapped ones joined."""
    lines = _ESCAPE.sub("", text).translate(_PLAIN).splitlines()
    prefixes = [_find_prefix(line) for line in lines]
    bare = [
        line[len(prefix) :].removesuffix("|") for line, prefix in zip(lines, prefixes, strict=True)
    ]
    # A prefix may name who speaks, as in [E:onnxruntime], so each is kept once.
    head = " ".join(dict.fromkeys(re.sub(r"[\d.]{2,}", "", prefix) for prefix in prefixes))
    widths = _list_widths(lines), _list_widths(bare)
    cut = [_is_cut(line, short, *widths) for line, short in zip(lines, bare, strict=True)]
    # A full line may also have ended at a space, but hardly in the middle of a path.
    in_path = [is_cut and _ends_in_path(line) for line, is_cut in zip(bare, cut, strict=True)]
    readings = (_join(bare, in_path), _join(bare, cut))
    return [f"{head}\n{reading}".strip() for reading in dict.fromkeys(readings)]


def _join(lines: list[str], goes_on: list[bool]) -> str:
    parts = (line + ("" if is_cut else "\n") for line, is_cut in zip(lines, goes_on, strict=True))
    return "".join(parts).rstrip("\n")


def _ends_in_path(line: str) -> bool:
    word = line.rpartition(" ")[2]
    return word.count("/") + word.count("\\") > 1 and word[-1] not in "\"',:;)"


def _find_prefix(line: str) -> str:
    match = _PREFIX.match(line)
    return match.group() if match else ""


def _list_widths(lines: list[str]) -> set[int]:
    """List the lengths at which a terminal may have wrapped: the longest, and each repeated."""
    lengths = list(map(len, lines))
    repeated = {a for a, b in itertools.pairwise(lengths) if a == b}
    return {width for width in (*repeated, max(lengths, default=0)) if width >= _NARROWEST}


def _is_cut(line: str, bare: str, widths: set[int], bare_widths: set[int]) -> bool:
    is_hyphenated = bare.endswith("-") and bare[-2:-1].isalnum()
    return is_hyphenated or len(line) in widths or len(bare) in bare_widths
