"""A requirements file means to wslcuda what it means to pip's own parser."""

import optparse
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pip._internal.commands import create_command
from pip._internal.req import parse_requirements

from tests.inputs.test_project_files import read
from wslcuda.inputs import specs

NAMES = ["six", "Py_YAML", "a.b", "tqdm"]
SERVERS = [f"http://127.0.0.1:1/{name}" for name in ("one", "two", "three")]


def one_of(*texts):
    return st.sampled_from(texts)


def join(*parts):
    return st.tuples(*(st.just(p) if isinstance(p, str) else p for p in parts)).map("".join)


REQUIREMENT = join(
    one_of(*NAMES),
    one_of("", "[x]", " [x, y]"),
    one_of("", "==1.0", " >= 1, != 1.5.*", "~=2.1", " (<3)", "==1.0+local"),
    one_of("", "; python_version < '3.9'", ' ; sys_platform == "linux" or os_name=="nt"'),
    one_of("", " --hash=sha256:ab", " \\\n  --hash sha256:ab \\\n  --hash=sha512:cd", " -C k=v"),
)
FORMATS = one_of(":all:", ":none:", "six", "tqdm,py-yaml", ":all:,six", "six,:none:")
OPTION = st.one_of(
    join(one_of("-i ", "-i", "--index-url=", "--pypi-url ", "--index "), one_of(*SERVERS)),
    join(one_of("--extra-index-url ", "--extra-index=", "--extra "), one_of(*SERVERS)),
    join(one_of("-f ", "--find-links=", "--find-link "), one_of(*SERVERS)),
    join(one_of("--only-binary ", "--only-binary=", "--no-binary "), FORMATS),
    one_of("--pre", "--no-index", "--prefer-binary", "--trusted-host 127.0.0.1"),
)
LINE = join(
    one_of("", "  ", "\t"),
    st.one_of(REQUIREMENT, REQUIREMENT, OPTION, one_of("", "# six", "-r more.txt", "-cmost.txt")),
    one_of("", "  ", " # a comment --pre", "\t#"),
)


def describe(text, hashes, is_constraint):
    each = Requirement(text)
    parts = each.extras, each.specifier, each.marker, set(hashes), is_constraint
    return str(
        [canonicalize_name(each.name), *(sorted(p) if isinstance(p, set) else p for p in parts)]
    )


def read_as_pip(path):
    command = create_command("install", isolated=True)
    options = command.parse_args(["-i", "http://127.0.0.1:1/pypi"])[0]
    with command.main_context():
        session = command.get_default_session(options)
        finder = command._build_package_finder(options, session)
        lines = list(parse_requirements(path, session, finder, optparse.Values(vars(options))))
    described = set()
    for line in lines:
        by_kind = (line.options or {}).get("hashes", {})
        hashes = [f"{kind}:{digest}" for kind in by_kind for digest in by_kind[kind]]
        described.add(describe(line.requirement, hashes, line.constraint))
    return described, finder


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(LINE, max_size=7), one_of("\n", "\r\n"))
def test_the_packages_the_indexes_and_the_formats_are_pips(lines, ending):
    files = {"r.txt": "\n".join(lines), "more.txt": "extra==1", "most.txt": "six<9"}
    for name, text in files.items():
        Path(name).write_bytes(text.replace("\n", ending).encode())
    theirs, finder = read_as_pip("r.txt")
    ours = read(requirement="r.txt")

    assert theirs == {
        describe(str(specs.parse(line)), line.hashes, is_constraint)
        for is_constraint, listed in ((False, ours.lines), (True, ours.constraints))
        for line in listed
    }
    urls = {kind: [i.url for i in ours.indexes if i.kind == kind] for kind in ("default", "flat")}
    assert set(urls["flat"]) == set(finder.find_links)
    assert bool(ours.no_index) == finder.search_scope.no_index
    if not ours.no_index:
        assert (urls["default"] or ["http://127.0.0.1:1/pypi"]) == finder.index_urls[:1]
        # As in uv, a later --index-url leaves an extra index standing. pip forgets it.
        assert set(finder.index_urls[1:]) <= {index.url for index in ours.indexes}
    for name in {line.name for line in ours.lines}:
        allowed = finder.format_control.get_allowed_formats(name)
        is_binary_only = name in ours.only_binary or (
            ":all:" in ours.only_binary and name not in ours.no_binary
        )
        assert (is_binary_only, name in ours.no_binary) == (
            "source" not in allowed,
            "binary" not in allowed,
        )
