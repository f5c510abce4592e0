"""Run one command inside a lab host, and print all that it learned from outside as JSON.

The recorder starts this, with the case's command and `for_real` on standard input.
"""

import io
import json
import shlex
import sys
import urllib.error
import urllib.request
import zipfile

from tests.cases import seams, stand_ins

_REAL_OPEN = urllib.request.OpenerDirector.open


class Tap:
    def __init__(self, is_for_real):
        self.is_for_real = is_for_real
        self.greeting, self.replies, self.index, self.plays = {}, {}, {}, []
        self.probe_refusal = None
        self.facts = {}
        """By the number of playbooks that had run."""

    def greet(self, greeting):
        self.greeting = greeting

    def call(self, name, send):
        if name in seams.WRITES and not self.is_for_real:
            return {"result": seams.WRITES[name]}
        reply = seams.wrap_reply(send)
        if name in seams.PROBES and "result" in reply:
            self.facts.setdefault(len(self.plays), {}).update(reply["result"])
        elif name in seams.PROBES:
            self.probe_refusal = reply["problem"]
        elif name not in seams.WRITES:
            self.replies.setdefault(name, []).append(reply)
        return reply

    def open_url(self, opener, request, timeout):
        url, method = request.full_url, request.get_method()
        try:
            with _REAL_OPEN(opener, request, timeout=timeout) as response:
                size, body = int(response.headers["Content-Length"]), response.read()
        except urllib.error.HTTPError as error:
            self.index[f"{method} {url}"] = {"status": error.code, "reason": error.reason}
            raise
        if method == "HEAD":
            answer = {"size": size}
        elif url.endswith(".whl"):
            with zipfile.ZipFile(io.BytesIO(body)) as wheel:
                name = next(name for name in wheel.namelist() if name.endswith("/METADATA"))
                answer = {"metadata": wheel.read(name).decode().splitlines()}
        else:
            answer = {"lines": body.decode().splitlines()}
        self.index[f"{method} {url}"] = answer
        return stand_ins.respond(url, answer)

    def play(self, playbook, access, variables, handle):
        outcome = {}

        def listen(event):
            data = event.get("event_data", {})
            result = data.get("res") or {}
            if "checks" in result:
                outcome["checks"] = result["checks"]
            if event["event"] == "runner_on_failed":
                outcome["failed_role"] = data["role"].rpartition(".")[2]
                outcome["failure"] = {key: result[key] for key in {"problem", "msg"} & set(result)}
            return handle(event)

        self.plays.append(outcome)
        if self.is_for_real:
            return seams.REAL_PLAY(playbook, access, variables, listen)
        return stand_ins.play(outcome, variables, handle)


def main():
    order = json.load(sys.stdin)
    tap = Tap(order["for_real"])

    def open_url(opener, request, timeout):
        return tap.open_url(opener, request, timeout)

    with seams.replace(seams.tap_links(tap), open_url, tap.play):
        status, output, _ = seams.run_cli(shlex.split(order["command"])[1:])
    recording = {
        "greeting": tap.greeting,
        "facts": list(tap.facts.values()),
        "probe_refusal": tap.probe_refusal,
        "replies": tap.replies,
        "ansible": tap.plays,
        "index": tap.index,
        "status": status,
        "output": output,
    }
    json.dump(recording, sys.stdout)


if __name__ == "__main__":
    main()
