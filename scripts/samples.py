"""Run each `$` line of the manual on a lab host, and write what it prints under it.

The tutorial's `up` also becomes the README's picture. Run: ./run samples
"""

import io
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import click
import pexpect
from rich.console import Console
from rich.text import Text

from benchmarks import measuring, real_projects
from tests.lab import pythons
from tests.lab.host import HOME, RTX_5090, USER, Host
from wslcuda.collection import ROOT

_COLUMNS = 100
_BLOCK = re.compile(r"(?s)(?<=```console\n).*?(?=```)")
_CLONES = {
    "karpathy/makemore": "988aa59e4d8fefa526d06f3b453ad116258398d4",
    "zhouhaoyi/Informer2020": "29f2a739226a509202a092b464163da81fa74960",
}
_FILES = {
    "chat/requirements.txt": "torch==2.8.0\nhttpx\n",
    "chat/chat.py": "import httpx\n\nclient = httpx.Client(proxies=None)\nprint('ready')\n",
    "video/environment.yml": "dependencies: [python=3.11, pytorch=2.8.0, tqdm, ffmpeg]\n",
    "video/main.py": "import torch, tqdm\n",
    "model/requirements.txt": "torch\neinops\n",
    "model/train.py": "import einops, torch\n",
}
_FILL_IMAGE = """
~/.local/share/uv/tools/wslcuda/bin/uv pip install --quiet --system --break-system-packages \\
    --system-certs torch==2.8.0 numpy
"""
_BECOME_LOGIN_NODE = "install /src/tests/lab/stand_ins/sinfo /usr/local/bin; : > /etc/lab-gpus"
# Each page with its user, its folder, and what root does first.
_PAGES = {
    "docs/getting-started.md": (USER, "makemore", ""),
    "docs/guides/old-paper.md": (USER, "Informer2020", ""),
    "docs/guides/failed-imports.md": (USER, "chat", ""),
    "docs/guides/daily.md": (USER, "chat", ""),
    "docs/guides/conda.md": (USER, "video", ""),
    "docs/guides/cloud.md": ("root", "model", _FILL_IMAGE),
    "docs/guides/slurm.md": (
        USER,
        "model",
        "rm -rf /usr/local/lib/python3*/*/*;" + _BECOME_LOGIN_NODE,
    ),
    "docs/guides/choosing-torch.md": (USER, ".", f"rm -r {HOME}/.config {HOME}/.local/state"),
}


@click.command()
@click.argument("pages", nargs=-1, type=click.Choice(list(_PAGES)))
@click.option("--clones", type=click.Path(exists=True, path_type=Path), help="A folder of clones.")
def main(pages: tuple[str, ...], clones: Path | None) -> None:
    """Renew the sample output of these pages, or of all."""
    with Host.start(wsl=False, gpu=RTX_5090) as host:
        prepare(host, clones)
        for page in pages or _PAGES:
            renew(host, page)


def prepare(host: Host, clones: Path | None) -> None:
    host.copy_in(pythons.folder_of_all(), "/lab/pythons", "root")
    mirrors = {"torch_mirror": "pypi", "python_mirror": f"{host.url}/pythons/downloads.json"}
    for user, home in ((USER, HOME), ("root", "/root")):
        measuring.install(host, user=user)
        host.write_settings({**mirrors, "addon_mirror": "none"}, user)
        for name, text in _FILES.items():
            host.write(f"{home}/{name}", text, user)
    host.write("/etc/lab-variables", real_projects.format_variables())
    for name, commit in _CLONES.items():
        folder = name.partition("/")[2]
        source = clones / folder if clones else f"https://github.com/{name}"
        with tempfile.TemporaryDirectory() as copy:
            subprocess.run(["git", "clone", "-q", source, copy], check=True)
            subprocess.run(["git", "-C", copy, "checkout", "-q", commit], check=True)
            host.copy_in(copy, f"{HOME}/{folder}")
    host.apt_install("git")


def renew(host: Host, page: str) -> None:
    user, folder, preparation = _PAGES[page]
    host.root(preparation)

    def run_block(block: re.Match[str]) -> str:
        steps = re.findall(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", block[0])
        shown = Text()
        for command, before in steps:
            status, output = _type(host, user, folder, command)
            if bool(status) != ("error: " in before):
                raise click.ClickException(f"{page}: {command} ended with {status}:\n{output}")
            shown += Text.from_ansi(f"$ {command}\n{output}".strip()) + "\n"
        if page == "docs/getting-started.md" and "[y/N]" in shown.plain:
            _draw(shown)
        return "".join(line.rstrip() + "\n" for line in shown.plain.splitlines())

    (ROOT / page).write_text(_BLOCK.sub(run_block, (ROOT / page).read_text()))


def _type(host: Host, user: str, folder: str, command: str) -> tuple[int | None, str]:
    """Return a command's status and what stays on a terminal, where each question gets a yes."""
    script = f"""
        . /etc/lab-variables; export TERM=dumb PATH=~/.local/bin:$PATH WSLCUDA_NO_GPU_CHECK=1
        stty cols {_COLUMNS}; cd {folder}; {command}
    """
    line = shlex.join(host.argv(script, user, terminal=True))
    output, status = pexpect.run(line, None, True, {r"\[y/N\]": "y\n"})
    # On this terminal, each progress bar leaves an empty line.
    return status, re.sub(
        r"\A\n+|(\d s\S*\n)\n(?=  \S*ok)", r"\1", output.decode().replace("\r\n", "\n")
    )


def _draw(shown: Text) -> None:
    console = Console(file=io.StringIO(), record=True, width=_COLUMNS + 2, force_terminal=True)
    console.print(shown, end="")
    picture = console.export_svg(title="karpathy/makemore, on a lab host without a GPU")
    # Without the web font, which a viewer would have to fetch.
    (ROOT / "docs/up.svg").write_text(re.sub(r"(?s)@font-face \{.*?\}\s*", "", picture))


if __name__ == "__main__":
    main(prog_name="./run samples")
