"""Ask a Python for its version, as wheels are tagged: 3.13, or 3.13t if it is free-threaded."""

import re
from typing import Optional

from . import shell

ARGUMENTS = (
    "-I",
    "-c",
    "import sys, sysconfig; print('%d.%d' % sys.version_info[:2]"
    " + 't' * bool(sysconfig.get_config_var('Py_GIL_DISABLED')))",
)


def read(answer: shell.Result) -> Optional[str]:
    version = answer.out.strip()
    return version if answer.status == 0 and re.fullmatch(r"3\.\d+t?", version) else None
