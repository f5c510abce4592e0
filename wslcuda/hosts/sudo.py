"""Make sure of root before the first change, asking for the password once for all hosts."""

from collections.abc import Callable, Iterator

from wslcuda.hosts.link import Become, Link
from wslcuda.runner import launch
from wslcuda.target import Problem
from wslcuda.target.base import sudo as target_sudo
from wslcuda.target.base.system import parse_version

AskPassword = Callable[[], str | None]
"""Called again after a wrong password; None gives up."""

_TRIES = 3
_FIRST_CORE_FOR_SUDO_RS = "2.21.6"


class SudoPrompt:
    def __init__(self, ask: AskPassword | None) -> None:
        self._ask, self._tries_left = ask, _TRIES
        self._typed: str | None = None
        self._was_accepted = False

    def set_up_become(self, link: Link, needs_root: bool, without_root: str | None = None) -> None:
        """Set `link.become`. `without_root` is the hint for someone who cannot become root."""
        if link.become:
            return
        method = (link.get_variable("become_method") or "sudo").rpartition(".")[2]
        usual = link.greeting["sudo"] if method == "sudo" else None
        program = link.get_variable("become_exe") or usual
        if link.greeting["is_root"]:
            link.become = Become(method, program) if program else Become("su")
        elif needs_root and method == "sudo" and not program:
            raise Problem("no-sudo", "this needs root, and there is no sudo", hint=without_root)
        elif needs_root:
            link.become = self._authenticate(link, method, program, without_root)

    def _authenticate(
        self, link: Link, method: str, program: str | None, without_root: str | None
    ) -> Become:
        stored = link.get_variable("become_password", "become_pass", "sudo_pass")
        # Only sudo can be asked whether it wants a password at all.
        first = Become(method, program, None if method == "sudo" else stored)
        refusal = link.try_become(first)
        if refusal is None:
            return first
        ways = (
            "Run it in a terminal, or pass -K and the password on standard input.",
            without_root,
        )
        hint: str | None = " ".join(filter(None, ways))
        for password in [stored] if stored else self._offer_passwords():
            become = Become(method, program, password)
            refusal, hint = link.try_become(become), without_root
            if refusal is None:
                self._was_accepted |= not stored
                _require_known_prompt(link, become)
                return become
            # The last is sudo-rs's wording.
            if any(words in refusal[0] for words in ("sudoers", "not allowed", "afraid I can't")):
                break
        if self._was_accepted and not stored:
            hint = "Give this host its own ansible_become_password in the inventory."
        raise Problem("no-sudo", f"this needs root, and {method} did not grant it", refusal, hint)

    def _offer_passwords(self) -> Iterator[str]:
        """Yield the passwords to try. Once a host has accepted one, no other is asked for."""
        if self._typed is not None:
            yield self._typed
        while self._ask and self._tries_left and not self._was_accepted:
            self._tries_left -= 1
            typed = self._ask()
            if typed is None:
                self._tries_left = 0
                return
            self._typed = typed
            yield typed


def _require_known_prompt(link: Link, become: Become) -> None:
    """Refuse a sudo whose prompt Ansible does not know, and would wait for until it times out."""
    is_old = parse_version(launch.read_core_version()) < parse_version(_FIRST_CORE_FOR_SUDO_RS)
    if (
        is_old
        and become.method == "sudo"
        and link.call(target_sudo.is_sudo_rs, program=become.program or "sudo")
    ):
        raise Problem(
            "no-sudo",
            f"ansible-core {launch.read_core_version()} cannot give sudo-rs a password",
            [f"{_FIRST_CORE_FOR_SUDO_RS} and later can, and the host has no sudo.ws."],
            "Install classic sudo there, or wslcuda with Python 3.12 or later here.",
        )
