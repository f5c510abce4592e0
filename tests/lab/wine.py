"""A real Windows Python under Wine in a lab host, with wslcuda installed from its wheel."""

import shutil
import tempfile
from pathlib import Path

from uv import find_uv_bin

from tests.lab import cache, conda
from tests.lab.host import HOME, RTX_4070, USER

DRIVE = f"{HOME}/.wine/drive_c"
PACKAGES = ("wine", "wine64")
_LAUNCHER = r"""#!/bin/sh
export WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEPATH='C:\py;C:\py\Library\bin;C:\tools' SSL_CERT_FILE='C:\tools\ca.pem'
wine "$@"
"""


def _install_for_windows(target, *requirements):
    uv = [find_uv_bin(), "--system-certs", "--no-config", "pip", "install", "--link-mode=copy"]
    platform = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11"]
    cache.run(*uv, *platform, "--target", target, *requirements)


def boot(host):
    """Keep Windows running. Otherwise each command waits for it to start, and to end."""
    host.run("mkdir -p .wine; (wineserver --persistent; win wineboot) </dev/null >/dev/null 2>&1")
    return host


def shut_down(host):
    """End Windows, which only then writes its registry."""
    host.run("wineserver --kill; wineserver --wait")


def set_up(host):
    """Install Python and wslcuda on a host that has the PACKAGES."""
    host.write("/usr/local/bin/win", _LAUNCHER)
    host.write("/usr/local/bin/wslcuda", '#!/bin/sh\nexec win python -m wslcuda "$@"\n')
    host.root("chmod 755 /usr/local/bin/win /usr/local/bin/wslcuda")
    boot(host)
    host.run("win winecfg -v win10")
    host.copy_in(conda.folder("python=3.11", "win-64"), f"{DRIVE}/py")
    with tempfile.TemporaryDirectory() as scratch:
        _install_for_windows(
            scratch, "--constraint", cache.CHECKOUT / "constraints.txt", cache.CHECKOUT
        )
        host.copy_in(scratch + "/.", f"{DRIVE}/py/Lib/site-packages")
    host.write(f"{DRIVE}/tools/nvidia-smi.bat", f"@echo {RTX_4070}\r\n", USER)
    host.run(f"cp /etc/ssl/certs/ca-certificates.crt {DRIVE}/tools/ca.pem")


def make_environment(host, name, *requirements):
    host.run(f"cd {DRIVE}; win python -m venv {name}")
    with tempfile.TemporaryDirectory() as scratch:
        _install_for_windows(scratch, *requirements)
        _drop_torchs_headers(Path(scratch))
        host.copy_in(scratch + "/.", f"{DRIVE}/{name}/Lib/site-packages")


def _drop_torchs_headers(site):
    """They are five in six of its files, and under Wine `up` takes 20 ms for each file."""
    shutil.rmtree(site / "torch/include")
    [record] = site.glob("torch-*.dist-info/RECORD")
    rows = record.read_text().splitlines(keepends=True)
    record.write_text("".join(row for row in rows if not row.startswith("torch/include/")))
