"""Turn what a case stores about Ansible and the index back into events and HTTP responses."""

import email.message
import io
import urllib.error
import urllib.response
import zipfile

_PASSED = [{"name": "stand-in", "result": "passed", "detail": "Ansible did not run"}]


def play(outcome, variables, handle):
    """Report each role as changed, up to the one that `outcome` says has failed."""
    for role in variables.get("__wslcuda_roles", []):
        handle({"event": "playbook_on_task_start", "event_data": {"role": "wslcuda.gpu." + role}})
        result = {"changed": role != "verify"}
        if role == "verify":
            result["checks"] = outcome.get("checks", _PASSED)
        if role == outcome.get("failed_role"):
            result |= outcome.get("failure", {})
            handle({"event": "runner_on_failed", "event_data": {"res": result}})
            return False
        handle({"event": "runner_on_ok", "event_data": {"res": result}})
    return True


def respond(url, answer):
    """Return a response, or raise its error, as urllib does."""
    headers = email.message.Message()
    body = "\n".join(answer.get("lines", [])).encode()
    if "metadata" in answer:
        body = _build_wheel("\n".join(answer["metadata"]))
    headers["Content-Length"] = str(answer.get("size", len(body)))
    if "status" in answer:
        raise urllib.error.HTTPError(url, answer["status"], answer["reason"], headers, io.BytesIO())
    return urllib.response.addinfourl(io.BytesIO(body), headers, url, 200)


def _build_wheel(metadata):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("stand_in.dist-info/METADATA", metadata)
    return wheel.getvalue()
