"""What a connection to a host leaves behind."""

import os

import uv
from wslcuda.target.installers import resolver

from wslcuda.hosts.local import LocalLink


def test_a_workspace_that_nobody_closes_goes_with_its_own_connection(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    options = {
        "installer": "uv",
        "uv": uv.find_uv_bin(),
        "pypi_mirror": None,
        "python_mirror": None,
    }
    links, folders = [LocalLink("localhost", {}), LocalLink("localhost", {})], []
    for link in links:
        link.open()
        workspace = link.call(resolver.open_workspace, options=options, user=None, cache=None)
        folders.append(workspace["folder"])
    links[0].close()
    assert list(map(os.path.isdir, folders)) == [False, True]
    links[1].close()
    assert not os.path.exists(folders[1])
