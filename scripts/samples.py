"""Write docs/up.svg: what a terminal shows of a real `up` on a lab host. Run: ./run picture"""

import io
import re
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tests.lab.host import Host

PICTURE = Path(__file__).resolve().parents[1] / "docs/up.svg"
_COMMAND = "wslcuda up --cuda 11.7 --no-gpu-check --yes"
_COLUMNS = 110


def main() -> None:
    with Host.start() as host:
        host.put_on_path().run("wslcuda --version")
        # The progress bars go to standard error, and leave nothing on the screen.
        inside = f"stty cols {_COLUMNS}; WSLCUDA_NO_BUILD_DEPS=0 {_COMMAND} 2>/dev/null"
        shown = host.run(f"TERM=xterm script --quiet --return --command '{inside}' /dev/null")
    console = Console(file=io.StringIO(), record=True, width=_COLUMNS, force_terminal=True)
    console.print(Text.from_ansi(f"$ {_COMMAND}\n" + shown.strip()))
    picture = console.export_svg(
        title="In the lab, with stand-ins for WSL, NVIDIA's packages and torch"
    )
    # Without the web font, which a viewer would have to fetch.
    PICTURE.write_text(re.sub(r"(?s)@font-face \{.*?\}\s*", "", picture))


if __name__ == "__main__":
    main()
