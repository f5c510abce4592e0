"""Type the keywords that click hands to each command. Import this under TYPE_CHECKING only."""

from typing import TypedDict

from wslcuda.cli.prompts import SudoPassword
from wslcuda.settings.keywords import DoctorSettings, PickSettings, Settings, UseSettings


class _Common(TypedDict):
    config: str | None
    vault_password: str | None


class _WithSudo(_Common):
    sudo_password: SudoPassword


class Flags(Settings, _WithSudo):
    pass


class UseFlags(UseSettings, _WithSudo):
    pass


class DoctorFlags(DoctorSettings, _WithSudo):
    pass


class PickFlags(PickSettings, _Common):
    pass
