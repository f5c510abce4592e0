import pytest

from tests.lab import cache, conda


@pytest.mark.full
def test_actionlint_accepts_the_workflow(tmp_path):
    conda.install("actionlint", tmp_path / "tools", tmp_path / "cache")
    [workflow] = (cache.CHECKOUT / ".github/workflows").iterdir()
    assert cache.run(tmp_path / "tools/bin/actionlint", workflow) == ""
