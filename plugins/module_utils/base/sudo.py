"""Say how sudo is called, and whether it would grant root."""

from typing import List, Optional, Tuple

from . import shell


def build_invocation(program: str, password: Optional[str]) -> Tuple[List[str], str]:
    """Return the words that go before a command, and the input that goes before its own."""
    # -k: a ticket cached for this terminal would not reach Ansible's.
    if password is None:
        return [program, "-k", "-n"], ""
    return [program, "-k", "-S", "-p", ""], password + "\n"


def find_refusal(program: str, password: Optional[str]) -> Optional[List[str]]:
    """Return the last line of sudo's refusal, or None if it would grant root."""
    words, typed = build_invocation(program, password)
    result = shell.run([*words, "true"], timeout=60, stdin=typed)
    if result.status == 0:
        return None
    return result.err.strip().splitlines()[-1:] or ["sudo gave no reason."]


def is_sudo_rs(program: str) -> bool:
    return "sudo-rs" in shell.run([program, "--version"], timeout=20).text
