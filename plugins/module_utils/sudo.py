"""Ask sudo whether it would grant root."""

from typing import List, Optional

from . import shell


def refusal(program: str, password: Optional[str]) -> Optional[List[str]]:
    """Its last words, or None if it would."""
    # -k: a ticket cached for this terminal would not reach Ansible's.
    flags = ["-n"] if password is None else ["-S", "-p", ""]
    typed = "" if password is None else password + "\n"
    done = shell.run([program, "-k", *flags, "true"], timeout=60, stdin=typed)
    if done.status == 0:
        return None
    return done.err.strip().splitlines()[-1:] or ["sudo gave no reason."]


def is_rust(program: str) -> bool:
    return "sudo-rs" in shell.run([program, "--version"], timeout=20).text
