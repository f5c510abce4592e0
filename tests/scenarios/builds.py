"""The source builds that people run in an environment, which its guard must leave alone."""

from tests.lab.host import HOME, USER

# As a CUDA extension's setup.py begins.
NEEDS_TORCH = (
    "import torch.utils.cpp_extension, setuptools; setuptools.setup(name='ext', version='1')"
)
NEEDS_NEW_TOOLS = """\
[build-system]
requires = ["setuptools>=77", "numpy>=2"]
build-backend = "setuptools.build_meta"

[project]
name = "modern"
version = "1"
license = "MIT"
"""
WITH_UV = "PATH=$PATH:$(echo ~/.cache/wslcuda/run-*/bin); export UV_SYSTEM_CERTS=1"


def write_packages(host):
    host.write(f"{HOME}/ext/setup.py", NEEDS_TORCH, USER)
    host.write(f"{HOME}/modern/pyproject.toml", NEEDS_NEW_TOOLS, USER)


def assert_builds_work(host, venv):
    write_packages(host)
    lines = host.run(f"""
        {WITH_UV}; . {venv}/bin/activate
        pip install -q --no-build-isolation ./ext
        pip install -q ./modern
        uv pip install -q --reinstall ./modern
        uv venv -q --clear /tmp/other; uv pip install -q --python /tmp/other 'numpy>=2'
        uv tool run -q --from 'numpy>=2' f2py -v
        pip freeze; pip uninstall -qy ext modern
    """).splitlines()
    assert int(lines[0].partition(".")[0]) >= 2
    assert {"ext", "modern", "numpy==1.26.4"} <= {line.split()[0] for line in lines}
    for installer in ("pip", "uv pip"):
        done = host.attempt(f"{WITH_UV}; . {venv}/bin/activate; {installer} install torch==2.2.2")
        assert (done.returncode, "2.0.1" in done.stdout + done.stderr) == (1, True)
