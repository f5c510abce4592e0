import json
import shutil

import pytest
from click.testing import CliRunner
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import repository

from scripts import refresh_catalog
from tests import servers
from tests.index.test_solving import build_newer_release
from wslcuda.catalog import cuda, distros, gpus, torch

FACTS = {"existence", "files", "companions", "kernels", "min_platform"}


@pytest.mark.parametrize("platform", torch.PLATFORMS)
def test_each_table_is_consistent(platform, tmp_path):
    builds = torch.load_builds(platform)
    assert len({(build.release, build.variant) for build in builds}) == len(builds)
    torch.write(tmp_path / "table", builds)
    assert (tmp_path / "table").read_text() == torch.locate_table(platform).read_text()
    for build in builds:
        for version in filter(None, (build.torch, build.torchvision, build.torchaudio)):
            assert version.partition("+")[2] in ("", build.variant), build
        assert build.pythons == tuple(
            sorted(set(build.pythons), key=lambda p: (parse_version(p), p))
        )
        assert {*build.no_audio, *build.pypi} <= set(build.pythons) != set(), build
        assert set(build.unconfirmed) <= FACTS
        assert bool(build.kernels) == bool(build.cuda), build
        assert list(build.kernels) == sorted(build.kernels, key=parse_version)
        if build.variant not in ("cpu", "cu80"):
            assert set(build.kernels) <= set(cuda.load_releases()[build.cuda].targets), build
    for release in {build.release for build in builds}:
        same = [build for build in builds if build.release == release]
        assert len([build for build in same if build.pypi]) <= 1, release
        assert (
            len({torch.strip_variant(build.torchvision) for build in same if build.torchvision})
            <= 1
        )


def test_the_catalog_spans_what_it_should():
    releases = {build.release for build in torch.load_builds("linux-x86_64")}
    assert (min(releases), max(releases) >= (2, 16, 0)) == ((0, 4, 1), True)
    series = list(cuda.load_releases())
    assert series == sorted(series, key=parse_version)
    assert {"9.0", "13.5"} <= set(series)
    for system in ("linux_driver", "windows_driver", "branch"):
        drivers = [
            parse_version(str(getattr(release, system)))
            for release in cuda.load_releases().values()
        ]
        assert drivers == sorted(drivers)
    assert {name.replace(":", "").replace(".", "") for name in distros.load_distros()} >= (
        set(repository.PUBLISHED) - {repository.WSL}
    )


def test_each_gpu_name_and_id_leads_to_its_own_capability():
    for capability, names in gpus.load_table().names.items():
        for name in names.split(", "):
            assert capability in gpus.list_capabilities(name), name
    for capability, ids in gpus.load_table().pci_ids.items():
        assert {gpus.find_by_pci_id(f"0x{device}10DE") for device in ids.split()} == {capability}


def test_the_tables_agree_with_their_sources(shared):
    names = {"win_amd64": "windows-x86_64"}
    count = 0
    for release in json.loads((shared / "facts/torch-builds.json").read_text())["releases"]:
        for fact in release["builds"]:
            platform = names.get(fact["platform"], fact["platform"].replace("_", "-", 1))
            [build] = [
                build
                for build in torch.load_builds(platform)
                if (build.torch, build.variant) == (fact["version"], fact["variant"])
            ]
            arch = fact.get("arch") or {}
            assert build.torchvision == fact["torchvision"]
            assert set(build.pythons) <= set(fact["python"])
            assert list(build.kernels) == (arch.get("sm") or list(build.kernels))
            assert ("existence" in build.unconfirmed) == (not fact["confirmed"])
            assert ("kernels" in build.unconfirmed) == bool(
                build.cuda and not arch.get("confirmed")
            )
            count += 1
    assert count > 500


def refresh(url, folder):
    return CliRunner().invoke(refresh_catalog.main, [url + "/whl", "--folder", str(folder)])


def test_the_refresh_adds_and_confirms_but_drops_nothing(tmp_path):
    folder = shutil.copytree(torch.locate_table("").parent, tmp_path / "tables")
    pages = build_newer_release()
    for project, version in (("torch", "2.16.0"), ("torchvision", "0.29.2")):
        name = f"{project}-{version}+cu135-cp312-cp312-manylinux_2_28_x86_64.whl"
        pages[f"/whl/cu135/{project}/"] = servers.page(name)
    with servers.of_pages(pages) as url:
        assert refresh(url, folder).output.splitlines() == [
            "linux-x86_64: added 2.17.0+cu134",
            "linux-x86_64: changed 2.16.0+cu135",
        ]
        assert refresh(url, folder).output == ""
    *kept, confirmed, added = torch.read(folder / "linux-x86_64.csv")
    assert tuple(kept) == torch.load_builds("linux-x86_64")[: len(kept)]
    assert (confirmed.pythons, confirmed.unconfirmed) == (("3.12",), ())
    assert (added.torchvision, added.unconfirmed) == ("0.29.3+cu134", ("kernels",))
    with servers.answering(lambda _: (401, b"")) as url:
        assert "Nothing was written" in refresh(url, folder).output
