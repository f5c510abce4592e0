"""The verb that chooses."""

from wslcuda import fleet, glancing
from wslcuda.library.calls import named, only
from wslcuda.results import (
    Host,
    Pick,
)
from wslcuda.settings.sources import Config
from wslcuda.target import background


def pick(*, config: Config = None, vault_password: str | None = None, **settings: object) -> Pick:
    """The stack for one machine, real or described, with its reasons and install commands."""
    result = Pick()
    with fleet.assembled(settings, config, "pick", named(Host), vault_password) as members:
        member = only(members)
        with member.guarded():
            machine = background.start(glancing.machine, member.request, member.link)
            from wslcuda import picking  # While dpkg and nvidia-smi answer.

            picking.answer(member.request, machine(), result)
    result.result, result.error = member.report.result, member.report.error
    return result
