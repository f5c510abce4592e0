"""The verb that chooses."""

from wslcuda.api import pick_machine
from wslcuda.api.common import build_report_factory, require_one_host
from wslcuda.engine import fleet
from wslcuda.results import (
    Host,
    Pick,
)
from wslcuda.settings.sources import Config
from wslcuda.target.base import background


def pick(*, config: Config = None, vault_password: str | None = None, **settings: object) -> Pick:
    """The stack for one machine, real or described, with its reasons and install commands."""
    result = Pick()
    with fleet.open_hosts(
        settings, config, "pick", build_report_factory(Host), vault_password
    ) as members:
        member = require_one_host(members)
        with member.catch_problems():
            machine = background.start(pick_machine.find_machine, member.request, member.link)
            from wslcuda.api import pick_report  # While dpkg and nvidia-smi answer.

            pick_report.fill_pick(member.request, machine(), result)
    result.result, result.error = member.report.result, member.report.error
    return result
