"""Bare Debian root filesystems: python3 and sudo, but no pip, venv, python3-apt, gpg or gcc."""

from tests.lab import cache

PACKAGES = ["python3", "sudo", "ca-certificates", "openssh-server", "procps", "mount"]
SUITES = {11: "bullseye", 12: "bookworm", 13: "trixie"}


def debian(version):
    def build(folder):
        cache.run(
            "mmdebstrap",
            "--variant=apt",
            "--components=main,contrib,non-free",
            "--include=" + ",".join(PACKAGES),
            "--dpkgopt=force-unsafe-io",
            SUITES[version],
            folder,
        )

    return cache.cached(f"debian-{version}", build, __file__)
