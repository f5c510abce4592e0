from hypothesis import given
from hypothesis import strategies as st

from wslcuda.target import apt_sources

STANZAS = (
    "# Mine.\nTypes: deb\nURIs: http://a/x\n http://me:hunter2@b/y\nSuites: /\n\n\nTypes: "
    "deb\nURIs: http://c\nSuites: s\nComponents: main\nEnabled: no\n"
)


def test_one_uri_leaves_a_stanza_and_the_others_keep_their_passwords():
    first, second = apt_sources.parse("a.sources", STANZAS)
    assert (first["uri"], second["uri"]) == ("http://a/x", "http://b/y")
    rest = apt_sources.without("a.sources", STANZAS, [first])
    assert rest == STANZAS.replace("http://a/x\n ", "")
    assert (
        apt_sources.without("a.sources", STANZAS, [first, second])
        .lstrip()
        .startswith("Types: deb\nURIs: http://c")
    )


def test_a_line_goes_and_every_other_byte_stays():
    text = "# é\r\ndeb [arch=amd64 signed-by=/k.gpg] http://a/ /  # why\r\ndeb http://b s main"
    first, _ = apt_sources.parse("a.list", text)
    assert (first["signed_by"], first["malformed"]) == ("/k.gpg", False)
    assert apt_sources.without("a.list", text, [first]) == "# é\r\ndeb http://b s main"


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
    assert apt_sources.without(path, text, []) == text
    rest = apt_sources.without(path, text, apt_sources.parse(path, text))
    assert apt_sources.parse(path, rest) == []
