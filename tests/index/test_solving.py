"""The index client and the solver together, against loopback servers."""

import threading

import pytest

import wslcuda
from tests import servers
from tests.evidence import machine
from tests.lab import torch_index
from tests.solve.solving import solve_request
from wslcuda import index
from wslcuda.settings import sources
from wslcuda.solve import solver
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem

LINUX = "cp312-cp312-manylinux_2_28_x86_64.whl"
ANY_PYTHON = "py3-none-manylinux_2_28_x86_64.whl"


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    torch_index.build(folder)
    with servers.of_folder(folder) as url:
        yield url + "/whl"


def build_pages(folder, requirements=None, **files):
    """Pages by path. `requirements` has what a file asks of torch."""
    pages = {
        f"/whl/{folder}/{project}/": servers.page(*(f"{project}-{name}" for name in names))
        for project, names in files.items()
    }
    for name, specifier in (requirements or {}).items():
        path = f"/whl/{folder}/{name.replace('+', '%2B')}.metadata"
        pages[path] = f"Name: x\nRequires-Dist: torch{specifier}\n".encode()
    return pages


def pick(pages, **settings):
    with servers.of_pages(pages) as url:
        settings = {"os": "linux", "gpu": "rtx3080", "python": "3.12", **settings}
        return wslcuda.pick(torch_mirror=url + "/whl", **settings)


def solve(distro="ubuntu:22.04", **settings):
    request, host = sources.gather(settings), machine(distro=distro)
    return solve_request(request, host, index.open_index(request, host))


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
    with pytest.raises(
        Problem, match=r"no CUDA 11\.8 build of torch that fits is on the index"
    ) as caught:
        solve(cuda="11.8", torch_mirror=mirror)
    assert caught.value.hint == f"Try: wslcuda up --cuda 11.7 --torch-mirror {mirror}"


def test_with_no_flags_the_best_that_the_index_has_is_found_and_the_rest_explained(mirror):
    assert solve(torch_mirror=mirror).stack.packages["torch"] == "2.6.0+cu124"
    result = wslcuda.pick(os="linux", gpu="3080", python="3.10", torch_mirror=mirror)
    reasons = {rival.torch: rival.reason for rival in result.passed_over}
    assert reasons["2.15.0+cu132"] == "no wheel for Python 3.10"
    assert reasons["2.14.1+cu126"] == "not on the index"


def build_newer_release(tag=LINUX):
    return build_pages(
        "cu134",
        {
            f"torchvision-0.30.0+cu134-{ANY_PYTHON}": ">=2.18",
            f"torchvision-0.29.3+cu134-{ANY_PYTHON}": ">=2.14",
            f"torchaudio-2.11.1+cu134-{ANY_PYTHON}": ">=2.11",
        },
        torch=[
            f"2.17.0+cu134-{tag}",
            f"2.19.0-{LINUX}",
            f"2.19.0+cpu-{LINUX}",
            f"2.18.0rc1+cu134-{LINUX}",
        ],
        torchvision=[f"0.29.3+cu134-{ANY_PYTHON}", f"0.30.0+cu134-{ANY_PYTHON}"],
        torchaudio=[f"2.11.1+cu134-{ANY_PYTHON}"],
    )


@pytest.mark.parametrize("settings", [{}, {"torch": "2.17"}, {"cuda": "13.4"}])
def test_a_release_newer_than_the_catalog_inherits_kernels_as_unconfirmed(settings):
    result = pick(build_newer_release(), **settings)
    assert result.stack.packages == {
        "torch": "2.17.0+cu134",
        "torchvision": "0.29.3+cu134",
        "torchaudio": "2.11.1+cu134",
    }
    assert result.warnings == [
        "The list of GPUs that torch 2.17.0+cu134 has kernels for is unconfirmed."
    ]


def test_a_newer_release_is_held_to_the_machine_like_any_other():
    assert pick(build_newer_release(), torch="2.17", gpu="gtx1060").error
    too_new = build_newer_release("cp312-cp312-manylinux_2_39_x86_64.whl")
    assert pick(too_new, torch="2.17", distro="ubuntu:22.04").error.code == "glibc-too-old"
    assert pick(too_new, torch="2.17", distro="ubuntu:24.04").ok


def build_nightlies(with_metadata=True):
    def version(number, day):
        return f"{number}.dev202612{day}+cu132"

    companions = {"torchvision": "0.30.0", "torchaudio": "2.12.0"}
    requirements = {
        f"{project}-{version(number, day)}-{LINUX}": f"==2.17.0.dev202612{day - 1}"
        for project, number in companions.items()
        for day in (22, 23)
    }
    return build_pages(
        "nightly/cu132",
        requirements if with_metadata else {},
        torch=[f"{version('2.17.0', day)}-{LINUX}" for day in (21, 22, 23)],
        **{
            project: [f"{version(number, day)}-{LINUX}" for day in (22, 23)]
            for project, number in companions.items()
        },
    )


@pytest.mark.parametrize(
    ("settings", "days"),
    [({"nightly": True}, ("22", "23")), ({"torch": "2.17.0.dev20261221"}, ("21", "22"))],
)
def test_a_companion_may_name_the_torch_of_the_day_before(settings, days):
    stack = pick(build_nightlies(), **settings).stack
    assert stack.packages["torch"] == f"2.17.0.dev202612{days[0]}+cu132"
    assert stack.packages["torchvision"] == f"0.30.0.dev202612{days[1]}+cu132"
    assert stack.index_url.endswith("/whl/nightly/cu132")


def test_without_metadata_pick_pairs_by_date_and_says_so_but_up_refuses():
    result = pick(build_nightlies(with_metadata=False), nightly=True)
    assert result.stack.packages["torchvision"] == "0.30.0.dev20261223+cu132"
    assert any("That torchvision and torchaudio match" in warning for warning in result.warnings)
    with (
        servers.of_pages(build_nightlies(with_metadata=False)) as url,
        pytest.raises(Problem) as caught,
    ):
        solve(nightly=True, torch_mirror=url + "/whl")
    assert caught.value.code == "mirror-unreachable"


def test_a_nightly_is_taken_unasked_only_where_no_release_fits():
    assert pick(build_nightlies() | build_newer_release()).stack.packages["torch"] == "2.17.0+cu134"
    assert "No release fits, so this is the nightly" in " ".join(pick(build_nightlies()).warnings)
    assert pick(build_nightlies(), nightly=False).error.code == "no-such-cuda-build"


def test_a_torch_of_the_roots_is_not_taken_for_the_variants():
    def listed(folder):
        link = '<a href="/whl/{}{}-{}-cp39-cp39-linux_x86_64.whl">{}</a>'
        return {
            f"/whl/cu102/{project}/": link.format(folder, project, version, project).encode()
            for project, version in (("torch", "1.8.0"), ("torchvision", "0.9.0"))
        }

    settings = {"gpu": "1060", "python": "3.9", "cuda": "10.2", "torch": "1.8.0"}
    assert pick(listed("cu102/"), **settings).stack.packages["torch"] == "1.8.0"
    assert pick(listed(""), **settings).error.code == "no-such-cuda-build"
    assert pick(listed("cpu/"), **settings).error.code == "no-such-cuda-build"


def test_pages_are_fetched_at_once_and_then_come_from_the_cache():
    pages, asked, all_three = build_newer_release(), [], threading.Barrier(3, timeout=8)

    def answer(request):
        asked.append(request.path)
        if request.path.endswith("/"):
            all_three.wait()
        return 200, pages[request.path]

    with servers.answering(answer) as url:
        settings = {"os": "linux", "torch": "2.17.0+cu134", "torch_mirror": url + "/whl"}
        first, count = wslcuda.pick(**settings), len(asked)
        assert first.ok
        assert (wslcuda.pick(**settings), len(asked)) == (first, count)
        assert (wslcuda.pick(refresh=True, **settings), len(asked)) == (first, 2 * count)


def test_what_the_machine_rules_out_is_refused_without_asking_the_index():
    asked = []
    with servers.answering(asked.append) as url:
        request, host = (
            sources.gather({"cuda": "11.7", "torch_mirror": url}),
            machine(gpus=["5090"]),
        )
        with pytest.raises(Problem, match="runs on this GPU"):
            solver.choose_stack(
                request, Constraints.from_request(request), host, index.open_index(request, host)
            )
    assert asked == []
