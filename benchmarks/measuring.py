"""Time commands inside a lab host, in turns, and judge the medians."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from tests.lab.host import USER, Host

_INSTALL = """
/src/run --version
export SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
~/.cache/wslcuda/uv-*/uv tool install --quiet --constraints /src/constraints.txt {}
"""
WSLCUDA = "~/.local/bin/wslcuda"
ANSIBLE = "LC_ALL=C.UTF-8 ANSIBLE_PIPELINING=1 ~/.local/share/uv/tools/wslcuda/bin/ansible-playbook"
COLLECTION = "~/.ansible/collections/ansible_collections/wslcuda"


@dataclass(frozen=True)
class Result:
    work: str
    ours: float
    theirs: float
    most: float
    """The largest ratio that meets the target."""
    unit: str = "s"
    note: str = ""

    def __str__(self) -> str:
        ratio = self.ours / self.theirs
        verdict = "met" if ratio <= self.most else "MISSED"
        figures = f"{self.ours:8.2f} {self.theirs:8.2f} {self.unit:<3}{ratio:6.3f} {self.most:6.3f}"
        line = f"{self.work:<40}{figures}  {verdict}"
        return f"{line}\n    {self.note}" if self.note else line


HEAD = f"{'':<40}{'wslcuda':>8} {'other':>8}    {'ratio':>6} {'target':>6}"


def install(host: Host, tool: str = "/src", user: str = USER) -> None:
    """Install a tool as `uv tool install` does, with bytecode."""
    host.run(_INSTALL.format(tool), user)
    host.run(f"mkdir -p {COLLECTION}; ln -sfn /src {COLLECTION}/gpu", user)


def time_script(host: Host, script: str) -> float:
    """Return a script's seconds by the host's own clock, so that entering it does not count."""
    timed = f"""
        start=$EPOCHREALTIME; set +e; (set -e; {script}) </dev/null >/tmp/timed 2>&1; status=$?
        echo $start $EPOCHREALTIME; [ $status = 0 ] || {{ tail -n 30 /tmp/timed >&2; exit 1; }}
    """
    start, end = map(float, host.run(timed, timeout=2 * 3600).split())
    return end - start


def measure_medians(host: Host, scripts: Sequence[str], rounds: int) -> list[float]:
    times = [[time_script(host, script) for script in scripts] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]
