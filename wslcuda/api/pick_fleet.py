"""Group a fleet's hosts by the fewest stacks that serve them all: `pick -i`."""

from typing import TYPE_CHECKING

from wslcuda.api import pick_machine
from wslcuda.api.common import Call
from wslcuda.engine import fleet
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import FleetPick, Host, UsageError
from wslcuda.settings.sources import Config
from wslcuda.solve import entry, grouping

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import PickSettings


def pick_fleet(
    *, config: Config = None, vault_password: str | None = None, **settings: "Unpack[PickSettings]"
) -> FleetPick:
    """Return the fewest builds of torch that serve every host, each with its hosts."""
    options: dict[str, grouping.Options] = {}

    def look(host: FleetHost[Host]) -> None:
        request = host.request
        if request.nightly or request.cpu or request.format:
            raise UsageError("for several hosts, pick takes no --nightly, --cpu or --format")
        machine = pick_machine.find_machine(request, host.link)
        machine.fill_report(host.report)
        constraints = entry.read_constraints(request, machine, host.link)
        if constraints.additions:
            host.report.warnings.append("The other packages count only by their pins of torch.")
        options[host.link.name] = grouping.list_options(request, constraints, machine)

    call = Call(config, None, None, vault_password, "pick")
    with call.open_hosts(settings, Host) as hosts:
        fleet.run_on_all(hosts, look, call.emit)
    in_order = {host.link.name: options[host.link.name] for host in hosts if host.is_ok}
    return FleetPick([host.report for host in hosts], grouping.group(in_order))
