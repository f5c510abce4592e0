import json

import pytest
from wslcuda.target.base import notes


def test_a_note_is_a_format_number_and_its_value(tmp_path):
    path = tmp_path / "new/note.json"
    notes.write(str(path), "specs", ["six"])
    assert json.loads(path.read_text()) == {"format": 1, "specs": ["six"]}
    assert notes.read_strings(str(path), "specs") == ["six"]


@pytest.mark.parametrize(
    "text",
    [None, "", "[]", "[" * 100_000, '{"format": 1}', '{"format": 2, "specs": ["six"]}'],
    ids=["absent", "empty", "no object", "too deep", "no value", "newer"],
)
def test_any_other_file_is_no_note(tmp_path, text):
    path = tmp_path / "note.json"
    if text is not None:
        path.write_text(text)
    assert notes.read(str(path), "specs") is None
    assert notes.read_strings(str(path), "specs") == []
