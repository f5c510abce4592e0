"""An editor reads the verbs' annotations to complete their settings."""

import typing

import pytest
from typing_extensions import Unpack

import wslcuda
from wslcuda.settings import keywords
from wslcuda.settings.request import list_settings

VERBS = [name for name in wslcuda.__all__ if name.islower() and name != "explain"]


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_names_its_settings_as_typed_keywords(verb):
    hints = typing.get_type_hints(
        getattr(wslcuda, verb), localns=vars(keywords) | {"Unpack": Unpack}
    )
    [settings] = typing.get_args(hints["settings"])
    is_doctors = verb in ("doctor", "fix", "verify")
    kind = "pick" if verb.startswith("pick") else "doctor" if is_doctors else "up"
    assert set(list_settings(kind)) <= {*typing.get_type_hints(settings), *hints}
