"""Take a password that was typed in a URL off the command line, which every user can read."""

import os
import re
import sys
from typing import Dict, List, Sequence, Tuple

from . import shell


def split_logins(arguments: Sequence[str]) -> Tuple[List[str], Dict[str, str]]:
    """Return the arguments without logins, and variables that hold those URLs with them."""
    plain = list(arguments)
    variables: Dict[str, str] = {}
    for index, (before, word) in enumerate(zip(["", *arguments], arguments)):
        flag, _, value = word.partition("=") if word.startswith("--") else (before, "", word)
        if (
            re.fullmatch("--([a-z]+-mirror|proxy|local-installer|wheel)", flag)
            and shell.redact(value) != value
        ):
            name = "WSLCUDA_" + flag[2:].upper().replace("-", "_")
            is_further = flag == "--addon-mirror" and name in variables
            variables[name] = f"{variables[name]} {value}" if is_further else value
            plain[index] = shell.redact(word)
    return plain, variables


def drop_logins(program: Sequence[str]) -> None:
    """Restart this process without the logins, if its arguments hold any.

    `program` are the words before the arguments.
    """
    plain, variables = split_logins(sys.argv[1:])
    if variables and os.name == "posix":
        os.execve(sys.executable, [*program, *plain], {**os.environ, **variables})
