"""Behind a proxy, with a company's CA and a mirror that wants a login."""

import shlex
from urllib.parse import quote

import pytest

from tests.lab import company, faults, signing, states
from tests.lab.host import PASSWORD
from tests.scenarios.cli import QUICKLY, refused, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

# As typed, as percent-encoded, and as a header has them.
SECRETS = "m1rror\npr0xy\nY2k6bTFycm9y\nc3RhZmY6cHIweHk\n" + PASSWORD.split(" $")[0]


@pytest.fixture
def here(start):
    started = start(states.wsl_controller)
    started.require_password()
    started.proxy = f"http://{company.PROXY_LOGIN}@127.0.0.1:{company.start(started)}"
    return started


def mirrors(login=company.MIRROR_LOGIN):
    url = f"https://{quote(login, safe='').replace('%3A', ':', 1)}@{company.MIRROR}"
    return (
        f"--cuda-mirror {url}/cuda --torch-mirror={url}/torch/whl --python-mirror "
        f"{url}/python/downloads.json --cuda-key {signing.fingerprint('sha1')}"
    )


def behind(here, ca="SSL_CERT_FILE=/company/ca.pem", program="exec /src/run"):
    return f"export HTTPS_PROXY={shlex.quote(here.proxy)} {ca}; {program}"


def leaks(host, places):
    return host.attempt(f"grep -rlF -D skip -f /dev/stdin {places}", "root", SECRETS).stdout


@pytest.mark.parametrize("words", ["--no-system", "--torch none"])
def test_an_unknown_ca_a_wrong_login_and_a_refusing_proxy_are_told_apart(here, words):
    words = f"up --yes --cuda 11.7 {words} {QUICKLY} "
    without = behind(here, "UV_INSECURE_HOST=mirror.invalid PYTHONHTTPSVERIFY=0")
    refused(here, words + mirrors(), "corporate-tls-proxy", program=without)
    error = refused(here, words + mirrors("ci:guess"), "mirror-unreachable", program=behind(here))
    assert ("credentials" in error["message"], "guess" in str(error)) == (True, False)
    other = here.proxy.replace("$", "")
    error = refused(
        here, f"{words}--proxy {other} {mirrors()}", "proxy-failed", program=behind(here)
    )
    assert "pr0xy" not in str(error)


def test_under_sudo_the_callers_variables_still_count(here):
    program = behind(here, program="sudo -S -p '' /src/run")
    words = f"plan --cuda 11.7 {QUICKLY} {mirrors()}"
    assert wslcuda(here, words, program=program, stdin=PASSWORD)["steps"]


@pytest.mark.parametrize("is_remote", [False, True], ids=["through sudo", "over ssh"])
def test_everything_arrives_and_no_secret_shows(here, is_remote):
    with states.wsl.start() as box:
        host = box if is_remote else here
        if is_remote:
            box.require_password()
            here.add("box", box)
        faults.install_gates(host)
        faults.close_gate(host, "apt-get .*--download-only")
        words = f"--cuda 11.7 --python 3.10 {QUICKLY} {mirrors()}"
        if is_remote:
            words += " -H box"
        program = behind(here, "REQUESTS_CA_BUNDLE=/company/ca.pem")
        here.write("/home/dev/input", PASSWORD, "dev")
        script = f"exec <input; rm input; {program} up --yes -K -v --json {words}"
        running = faults.in_background(here, script)
        faults.wait_until(host, "test -e /run/at-gate", running)
        for machine in (here, host):
            assert leaks(machine, "/proc/[0-9]*/cmdline /tmp /var/tmp") == ""
            assert machine.root("find /dev/shm -mindepth 1 -maxdepth 1 -perm /o+r -type d") == ""
        faults.open_gate(host)
        output = "".join(running.communicate())
        assert running.returncode == 0, output
        output += here.run(f"{program} lock {words}")
        assert [secret for secret in SECRETS.splitlines() if secret in output] == []
        for machine in (here, host):
            assert leaks(machine, "/home /root /etc /tmp /var /dev/shm") == ""
        assert (
            host.run("~/.venvs/cuda-11.7/bin/python -c 'import torch, sys; print(sys.version)'")[:4]
            == "3.10"
        )
