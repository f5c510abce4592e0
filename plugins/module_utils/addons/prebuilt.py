"""Fetch a prebuilt wheel, and look into it before it is installed."""

import os
import platform
import zipfile
from typing import List, Optional

from ..base import files, system
from ..base.problem import Problem
from ..installers import wheel_names
from ..installers.installer_options import Sources
from ..net import downloader
from . import hosts, inspection, labels, listing, wheel_store
from .addon_options import Platform, Prebuilt
from .inspection import Torch


def describe_platform(torch: Torch, python: str) -> Platform:
    return {
        "torch": torch.version,
        "cuda": torch.cuda or "0.0",
        "python": python,
        "arch": platform.machine(),
        "glibc": system.observe()["glibc"],
        "is_cxx11": torch.has_cxx11_abi(platform.machine()),
    }


def find_in_project(
    name: str, version: str, sources: Sources, here: Platform
) -> Optional[Prebuilt]:
    """Look on a project's own indexes. An installer would take the highest label, fit or not."""
    pages = [f"{url.rstrip('/')}/{name}/" for url in sources.get("indexes", [])]
    pages += [url for url in sources.get("find_links", []) if url.startswith("http")]
    links = [link for page in listing.fetch_all(pages).values() for link in page["links"]]
    wheels = listing.select_fitting(links, hosts.PROJECT, name, here)
    same = (w for w in wheels if version in (w["version"], labels.strip_label(w["version"])))
    return next(same, None)


def fetch(wheel: Prebuilt, home: str) -> str:
    """Return the wheel's path. It stays in the store, for the next environment."""
    key = wheel["sha256"] or files.hash_bytes(wheel["url"].encode())
    path = f"{wheel_store.get_root(home)}/{key[:32]}/{wheel_names.parse_file_name(wheel['url'])}"
    if not os.path.exists(path) or wheel["sha256"] not in (None, files.hash_file(path)):
        downloader.download(wheel["url"], path, wheel["sha256"])
    return path


def find_misfit(path: str, torch: Torch, arch_list: List[str], work: str) -> Optional[str]:
    """Return why the wheel will not work here. Its name tells nothing of its GPUs."""
    wheel = labels.parse(os.path.basename(path))
    assert wheel is not None
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if ".so" in os.path.basename(name)]
            paths = [archive.extract(name, work + "/libraries") for name in names]
    except (zipfile.BadZipFile, EOFError) as error:
        os.unlink(path)
        raise Problem(
            "mirror-unreachable", f"{os.path.basename(path)} is no wheel: {error}"
        ) from None
    report = inspection.inspect(wheel.project, wheel.version, paths, torch, is_ours=False)
    if report is None or report["mismatch"]:
        return report["mismatch"] if report else None
    unserved = inspection.list_unserved(report["kernels"], arch_list)
    if unserved and (report["kernels"] or report["needs_kernels"]):
        return "it holds no kernels for " + inspection.format_gpus(unserved)
    return None
