"""Choose a stack without installing it: the verb `pick`."""

from typing import TYPE_CHECKING

from wslcuda.api import pick_machine, projects
from wslcuda.api.common import Call, require_one_host
from wslcuda.results import Host, Pick
from wslcuda.settings.sources import Config
from wslcuda.target.base import background

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import PickSettings


def pick(
    *, config: Config = None, vault_password: str | None = None, **settings: "Unpack[PickSettings]"
) -> Pick:
    """Return the stack for one machine, real or described, with reasons and install commands."""
    result = Pick()
    call = Call(config, None, None, vault_password, "pick")
    with call.open_hosts(projects.add_path(settings, config, has_venv=False), Host) as hosts:
        host = require_one_host(hosts)
        with host.catch_problems():
            machine = background.start(pick_machine.find_machine, host.request, host.link)
            from wslcuda.api import pick_report  # While dpkg and nvidia-smi answer.

            pick_report.fill_pick(host.request, machine(), host.link, result)
    result.result, result.error = host.report.result, host.report.error
    return result
