import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wslcuda.target.apt import apt_sources
from wslcuda.target.base import shell

STANZAS = (
    "# Mine.\nTypes: deb\nURIs: http://a/x\n http://me:hunter2@b/y\nSuites: /\n\n\nTypes: "
    "deb\nURIs: http://c\nSuites: s\nComponents: main\nEnabled: no\n"
)


def test_one_uri_leaves_a_stanza_and_the_others_keep_their_passwords():
    first, second = apt_sources.parse("a.sources", STANZAS)
    assert (first["uri"], second["uri"]) == ("http://a/x", "http://b/y")
    rest = apt_sources.drop_entries("a.sources", STANZAS, [first])
    assert rest == STANZAS.replace("http://a/x\n ", "")
    assert (
        apt_sources.drop_entries("a.sources", STANZAS, [first, second])
        .lstrip()
        .startswith("Types: deb\nURIs: http://c")
    )


def test_a_line_goes_and_every_other_byte_stays():
    text = "# é\r\ndeb [arch=amd64 signed-by=/k.gpg] http://a/ /  # why\r\ndeb http://b s main"
    first, _ = apt_sources.parse("a.list", text)
    assert (first["signed_by"], first["malformed"]) == ("/k.gpg", False)
    assert apt_sources.drop_entries("a.list", text, [first]) == "# é\r\ndeb http://b s main"


WORDS = [
    "deb ",
    "URIs:",
    "Suites: /",
    "http://a/ ",
    "/",
    "[",
    "]",
    "#",
    " ",
    "\t",
    "\n",
    "\r\n",
    "\r",
    "\x0c",
    "\udcff",
]


@given(st.sampled_from(["a.list", "a.sources"]), st.lists(st.sampled_from(WORDS)).map("".join))
def test_any_text_survives_whole_and_any_entry_can_be_taken_out(path, text):
    assert apt_sources.drop_entries(path, text, []) == text
    rest = apt_sources.drop_entries(path, text, apt_sources.parse(path, text))
    assert apt_sources.parse(path, rest) == []


STANZA = "Types: deb\nURIs: http://a/\nSuites: /\n"


@pytest.mark.skipif(not shutil.which("apt-get"), reason="it is held against the real apt")
@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("a.sources", f"{STANZA}Enabled: {word}\n") for word in ("off", "Disable", "yes", "0")),
        ("a.sources", STANZA.replace("http://a/", "http://a/\n# why\n http://b/")),
        ("a.sources", STANZA.replace("Types: deb\n", "")),
        ("a.sources", STANZA.replace("deb", "deb-src")),
        ("a.sources", STANZA.replace("deb", "rpm")),
        ("a.list", "deb-src http://a/ /\n"),
        ("a.list", 'deb [signed-by="/k.gpg"] "http://a/" /\n'),
        ("a.list", "deb [foo] http://a/ /\n"),
        ("a copy.list", "deb http://a/ /\n"),
        ("a+b.list", "deb http://a/ /\n"),
        (".a.list", "deb http://a/ /\n"),
    ],
)
def test_entries_are_those_that_apt_itself_reads(tmp_path, name, text):
    parts = tmp_path / "etc/apt/sources.list.d"
    parts.mkdir(parents=True)
    (parts / name).write_text(text)
    own = [f"-oDir::Etc::sourceparts={parts}", "-oDir::Etc::sourcelist=/dev/null"]
    done = shell.run(["apt-get", "update", "--print-uris", *own])

    paths = apt_sources.list_source_files(str(tmp_path))[1:]
    entries = [entry for path in paths for entry in apt_sources.parse(path, text)]
    assert any(entry["malformed"] for entry in entries) == (done.status != 0), done.err
    live = {
        entry["uri"] for entry in entries if not (entry["malformed"] or entry.get("is_source_only"))
    }
    assert live == set(re.findall(r"'(http://./)Packages", done.out))
    assert {entry["signed_by"] for entry in entries} <= {None, "/k.gpg"}
