"""Reach a host that only Ansible can, such as a container. Each call is a run of a playbook.

Nothing stays connected in between, so there is no progress, and the lock is tested but not held.
"""

import json
from collections.abc import Callable, Mapping

from wslcuda.hosts import session
from wslcuda.hosts.link import Become, Link, get_remote_name, unwrap_reply
from wslcuda.runner import launch
from wslcuda.target import Problem
from wslcuda.target.base.problem import Code
from wslcuda.target.rpc import server

_NOT_PASSED_ON = ("ansible_become", "ansible_password", "ansible_ssh_pass", "ansible_sudo")


class AnsibleLink(Link):
    def prepare_connection(self) -> dict[str, object]:
        passed_on = {
            name: value
            for name, value in self.variables.items()
            if name.startswith("ansible_") and not name.startswith(_NOT_PASSED_ON)
        }
        return {"ansible_host": self.name} | passed_on

    def open(self) -> None:
        self.greeting = self.call(server.build_greeting)

    def invoke(
        self, function: str, arguments: Mapping[str, object], limit_s: float | None = None
    ) -> object:
        return self._play(function, arguments, self.build_access(), self.is_elevated)

    def try_become(self, become: Become) -> list[str] | None:
        before, self.become = self.become, become
        try:
            self._play(
                get_remote_name(server.build_greeting), {}, self.build_access(), as_root=True
            )
        except Problem as problem:
            return problem.evidence or [problem.message]
        finally:
            self.become = before
        return None

    def elevate(self) -> None:
        self.is_elevated = True

    def watch(self, on_progress: Callable[[str], None]) -> str:
        return ""

    def close(self) -> None:
        self.is_elevated = False

    def _play(
        self, function: str, arguments: Mapping[str, object], access: launch.Access, as_root: bool
    ) -> object:
        results: list[tuple[str, launch.TaskResult]] = []
        output: list[str] = []

        def handle(event: launch.AnsibleEvent) -> bool:
            output.extend(event.get("stdout", "").strip().splitlines())
            if result := event.get("event_data", {}).get("res"):
                results.append((event["event"], result))
            return False

        variables = {
            "ansible_python_interpreter": self.python,
            "__wslcuda_argv": session.build_command(self.python),
            "__wslcuda_input": session.build_bootstrap(self.build_request(function, arguments)),
            "__wslcuda_as_root": as_root,
        }
        launch.play("call.yml", access, variables, handle)
        kind, result = results[-1] if results else ("", launch.TaskResult(msg="\n".join(output)))
        _, marker, answer = result.get("stdout", "").rpartition(session.PREFIX.decode() + "{")
        if marker:
            return unwrap_reply(json.loads("{" + answer))
        texts = (result.get("msg"), result.get("stderr"), result.get("module_stderr"))
        lines = [line for text in texts for line in str(text or "").strip().splitlines()]
        code: Code = "unreachable" if kind == "runner_on_unreachable" else "probe-failed"
        raise Problem(code, "Ansible could not run wslcuda's code on the host", lines[-3:])
