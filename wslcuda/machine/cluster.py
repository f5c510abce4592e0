"""On a login node, take the GPUs to build for from Slurm's list of nodes."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from wslcuda.catalog import gpus
from wslcuda.machine.model import Machine
from wslcuda.results import Gpu, Stack
from wslcuda.settings.request import Request

# As in gpu:a100:4(S:0-1), or gpu:4.
_GRES = re.compile(r"(?:^|,)gpu(?::(?!\d+(?:[(,]|$))([\w.-]+))?(?::\d+)?")


class Card(NamedTuple):
    name: str
    capability: str | None
    flags: list[str]
    """Those with which srun gets one."""


def list_cards(machine: Machine) -> list[Card]:
    cards: dict[str, Card] = {}
    for line in machine.facts.get("slurm", "").splitlines():
        partition, gres, features = [*line.split("|"), "", ""][:3]
        named = [word for word in features.split(",") if _find_capability(word)]
        for kind in _GRES.findall(gres):
            flags = [f"--partition={partition}", f"--gres=gpu:{kind + ':' if kind else ''}1"]
            if named and not _find_capability(kind):
                card = Card(
                    named[0], _find_capability(named[0]), [*flags, f"--constraint={named[0]}"]
                )
            else:
                card = Card(kind or f"the GPUs of {partition}", _find_capability(kind), flags)
            cards.setdefault(card.capability or card.name, card)
    return list(cards.values())


def _find_capability(name: str) -> str | None:
    """Read a name as admins write it: tesla_v100-sxm2-32gb, gpu_a100, or a6000."""
    plain = re.sub(r"(?i)^gpu[_-]?(sku:)?", "", name)
    return gpus.find_by_name(plain) if re.search(r"(?i)[a-z].*\d|\d{4}|titan", plain) else None


def assume_gpus(machine: Machine) -> Machine:
    """Return the machine with the cluster's cards, if it has none and none were named."""
    cards = [Gpu(card.name, card.capability) for card in list_cards(machine) if card.capability]
    return msgspec.structs.replace(machine, gpus=machine.gpus or cards)


def is_driver_guessed(request: Request, machine: Machine) -> bool:
    """Tell whether a stack is installed for a driver that cannot be seen from here."""
    is_installed = request.verb == "up" or bool(machine.facts.get("slurm"))
    return is_installed and not machine.driver and machine.system.os == "linux"


def list_warnings(request: Request, stack: Stack, machine: Machine) -> Iterator[str]:
    cards = list_cards(machine)
    if (unknown := [card.name for card in cards if not card.capability]) and not request.gpu:
        names = ", ".join(unknown)
        yield f"Slurm also lists {names}, which wslcuda does not know. --gpu names the cards."
    served = [card for card in cards if card.capability in {gpu.capability for gpu in machine.gpus}]
    if served and stack.venv:
        verify = ["wslcuda", "verify", "--venv", stack.venv]
        lines = (shlex.join(["srun", *card.flags, *verify]) for card in served)
        yield "This node has no GPU. Prove the environment on each kind with:\n" + "\n".join(lines)
