"""A small copy of Debian 12's archive: its real packages, as far as the scenarios need them.

Each call of apt takes a second with Debian's 63,000 packages, and one `up` makes twenty calls.
Most of an install's time then goes to xz. This copy lists some 1,500 and stores them unpacked.
"""

import hashlib
import lzma
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

from tests.lab import cache, images
from tests.lab.host import Host

# These can be installed, with all that they depend on.
INSTALLABLE = """
    build-essential fish g++-11 gdal-bin git hello infiniband-diags libcuda1 libfaketime
    libfreetype-dev libgdal-dev libicu72 libjpeg-dev libtinfo5 nvidia-smi pkg-config python3-dev
    python3-distutils python3-pip-whl zlib1g-dev zsh
""".split()  # noqa: SIM905
# These are only listed, so that the product's pins and choices meet what they meet in Debian.
LISTED = re.compile(r"nvidia|cuda|nsight|^dkms$|^liburcu|^(g\+\+|gcc)-\d+$|^linux-headers-amd64$")
SOURCE = "deb [trusted=yes] http://deb.debian.org/debian bookworm main\n"
_RELEASE = "Origin: Debian\nLabel: Debian\nSuite: oldstable\nCodename: bookworm\nComponents: main\n"
_AR_HEADER_BYTES = 60


def folder():
    return cache.cached("archive-of-debian", _build, __file__, images.__file__)


def _build(root):
    pool, index = root / "pool", root / "dists/bookworm/main/binary-amd64"
    index.mkdir(parents=True)
    with Host.start() as host:
        listing = host.root("apt-get -qq update; apt-cache dumpavail")
        stanzas = {_read_field(text, "Package"): text for text in listing.strip().split("\n\n")}
        simulated = host.root("apt-get -s --no-install-recommends install " + " ".join(INSTALLABLE))
        stored = re.findall(r"(?m)^Inst (\S+)", simulated)
        listed = {*stored, *host.packages(), *filter(LISTED.search, stanzas)}
        host.root(f"mkdir /tmp/pool; cd /tmp/pool; apt-get -qq download {shlex.join(stored)}")
        cache.run("podman", "cp", f"{host.name}:/tmp/pool", pool)

    def store(deb):
        name, content = deb.name.partition("_")[0], _decompress(deb.read_bytes())
        deb.unlink()
        (pool / f"{name}.deb").write_bytes(content)
        digest = hashlib.sha256(content).hexdigest()
        rest = re.sub(r"(?m)^(Filename|Size|MD5sum|SHA\d+): .*\n", "", stanzas[name] + "\n")
        stanzas[name] = f"{rest}Filename: pool/{name}.deb\nSize: {len(content)}\nSHA256: {digest}"

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(store, list(pool.iterdir())))
    names = sorted(_add_dependencies(listed, stanzas))
    (index / "Packages").write_text("".join(stanzas[name] + "\n\n" for name in names))
    suite = index.parents[1]
    (suite / "Release").write_text(_RELEASE + cache.run("apt-ftparchive", "release", suite))


def _read_field(stanza, name):
    match = re.search(f"(?m)^{name}: (.*)", stanza)
    return match[1] if match else ""


def _list_names(stanza, *fields):
    relations = ",".join(_read_field(stanza, field) for field in fields)
    return re.findall(r"(?:^|[,|]) *([\w.+-]+)", relations)


def _add_dependencies(names, stanzas):
    """Return `names`, and every package that could satisfy a dependency of theirs."""
    providers = {}
    for name, stanza in stanzas.items():
        for virtual in _list_names(stanza, "Provides"):
            providers.setdefault(virtual, []).append(name)
    seen, waiting = set(), list(names)
    while waiting:
        name = waiting.pop()
        if name not in seen:
            seen.add(name)
            if name in stanzas:
                waiting += _list_names(stanzas[name], "Pre-Depends", "Depends")
            else:
                waiting += providers.get(name, [])
    return seen & set(stanzas)


def _decompress(deb):
    """Return a .deb, which is an ar archive, with its tar files no longer compressed."""
    parts, position = [deb[:8]], 8
    while position < len(deb):
        header, start = deb[position : position + _AR_HEADER_BYTES], position + _AR_HEADER_BYTES
        name, size = header[:16].rstrip(b"/ "), int(header[48:58])
        content, position = deb[start : start + size], start + size + size % 2
        if name.endswith(b".xz"):
            name, content = name.removesuffix(b".xz"), lzma.decompress(content)
        parts += [b"%-16s%s%-10d`\n" % (name, header[16:48], len(content)), content]
        parts.append(b"\n" if len(content) % 2 else b"")
    return b"".join(parts)
