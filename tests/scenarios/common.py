"""The states that the product makes for several files of scenarios. See tests/lab/states.py."""

from tests.lab import debris, states
from tests.lab.states import state
from tests.scenarios.cli import QUICKLY, wslcuda


@state(states.wsl)
def installed(host):
    """CUDA 11.7 and its torch are installed and verified, without the headers."""
    wslcuda(host, f"up --yes --cuda 11.7 {QUICKLY}")


@state(states.wsl)
def on_path(host):
    host.put_on_path()


@state(on_path)
def installed_on_path(host):
    wslcuda(host, "up --yes --cuda 11.7")


@state(states.wsl)
def dirty(host):
    """The guides have left driver packages and broken sources, and undo can reinstall them."""
    debris.scatter(host)
    debris.offer_again(host)
