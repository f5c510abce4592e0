"""Cut a lab host's package lists down to what the cases can need. Run it there, as root.

Each simulation of apt's then reads a thousand packages, not sixty thousand. An update leaves the
lists so, as long as the distro has published nothing new.
"""

import re
from pathlib import Path

_ROOTS = re.compile(
    r"nvidia|cuda|dkms$|^(gcc|g\+\+)(-\d+)?$|^python3[.\d]*-dev$"
    r"|^(build-essential|gdal-bin|hello|libtinfo5|pkg-config|(lib(freetype|gdal|jpeg)|zlib1g)-dev)$"
)


def read_names(stanza, fields):
    lines = re.findall(rf"(?m)^(?:{fields}): (.*)", stanza)
    return {part.split()[0].partition(":")[0] for line in lines for part in re.split("[,|]", line)}


def main():
    paths = Path("/var/lib/apt/lists").glob("*_dists_*_Packages")
    lists = {path: path.read_text("utf-8").split("\n\n") for path in paths}
    offers = {}
    for stanzas in lists.values():
        for stanza in stanzas:
            for name in read_names(stanza, "Package|Provides"):
                offers.setdefault(name, []).append(stanza)
    waiting = read_names(Path("/var/lib/dpkg/status").read_text("utf-8"), "Package")
    waiting |= set(filter(_ROOTS.search, offers))
    kept = set()
    while waiting:
        for stanza in set(offers.get(waiting.pop(), [])) - kept:
            kept.add(stanza)
            waiting |= read_names(stanza, "Depends|Pre-Depends")
    for path, stanzas in lists.items():
        trimmed = path.with_name("trimmed")
        trimmed.write_text(
            "".join(f"{stanza}\n\n" for stanza in stanzas if stanza in kept), "utf-8"
        )
        trimmed.replace(path)


if __name__ == "__main__":
    main()
