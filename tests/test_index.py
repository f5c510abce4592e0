"""The index client and the solver together, against loopback servers and the real pages."""

import gzip
import socket
import threading

import pytest

from tests.evidence import machine
from tests.lab import server, torch_index
from wslcuda import index
from wslcuda.catalog import torch
from wslcuda.settings import sources
from wslcuda.solve import advice, listing, nightlies
from wslcuda.solve.listing import Wheel
from wslcuda.target import Problem, numbers


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    torch_index.build(folder)
    with server.listen(folder) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}/whl"
        listening.shutdown()


def solve(distro="ubuntu:22.04", **settings):
    request, host = sources.gather(settings), machine(distro=distro)
    return advice.solve(request, host, index.LiveIndex.serving(request, host))


def test_the_newest_nightly_that_has_its_torchvision(mirror):
    solution = solve(cuda="11.6", nightly=True, torch_mirror=mirror)
    assert solution.stack.packages == {
        "torch": "1.13.0.dev20220524+cu116",
        "torchvision": "0.13.0.dev20220524+cu116",
    }
    assert solution.stack.index_url == mirror + "/nightly/cu116"
    assert "torchaudio is left out" in solution.warnings[0]
    exact = solve(cuda="11.6", torch="1.13.0.dev20220523", torch_mirror=mirror)
    assert exact.stack.packages["torchvision"] == "0.13.0.dev20220523+cu116"


def test_expired_nightlies_are_refused_with_the_release_that_replaced_them(mirror):
    with pytest.raises(Problem) as caught:
        solve(cuda="11.7", nightly=True, torch_mirror=mirror)
    assert caught.value.code == "expired-nightly"
    assert caught.value.hint == f"Try: wslcuda up --cuda 11.7 --torch 2.0.1 --torch-mirror {mirror}"


def test_only_what_the_index_lists_is_chosen(mirror):
    assert solve("debian:12", cuda="11.7", torch_mirror=mirror).stack.python == "3.11"
    assert solve("debian:12", cuda="11.7", torch_mirror=mirror + "-to-3.10").stack.python == "3.10"
    with pytest.raises(Problem, match=r"no CUDA 11\.8 build of torch on the index"):
        solve(cuda="11.8", torch_mirror=mirror)


def test_no_answer_is_never_taken_for_no_such_version():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(Problem) as caught:
            solve(
                cuda="11.7", torch_mirror=f"http://127.0.0.1:{not_listening.getsockname()[1]}/whl"
            )
    assert caught.value.code == "mirror-unreachable"


def test_a_companion_may_name_the_torch_of_the_day_before():
    class DayApart:
        def wheels(self, url, project):
            days = {"torch": (1, 2, 3), "torchvision": (2, 3), "torchaudio": (2, 3)}[project]
            return [Wheel(project, f"2.12.0.dev2026030{day}+cu126", "3.12", "") for day in days]

        def torch_requirement(self, wheel):
            return f"==2.12.0.dev2026030{numbers(wheel.version)[3] % 10 - 1}"

    best = nightlies.builds(DayApart(), "", "12.6", "x86_64", None)[0]
    assert (best.torch, best.torchvision) == (
        "2.12.0.dev20260302+cu126",
        "2.12.0.dev20260303+cu126",
    )


def test_the_catalog_agrees_with_the_real_pages(shared):
    class RealPages(dict):
        def wheels(self, variant, project):
            if (variant, project) not in self:
                page = gzip.decompress(
                    (shared / "real/torch-index" / variant / f"{project}.html.gz").read_bytes()
                )
                self[variant, project] = index.read_page(page.decode(), "", "x86_64", "2.39")
            return self[variant, project]

    pages = RealPages()
    builds = [
        each
        for each in torch.builds("x86_64")
        if (1, 8) <= numbers(torch.public(each.torch)) <= (2, 10, 0)
    ]
    assert len(builds) > 80
    for build in builds:
        assert listing.as_listed(build, pages, build.variant).pythons == build.pythons, build.torch
