"""Replay a snapshot in place of a host. It answers what was observed, and nothing else."""

from collections.abc import Callable, Mapping
from typing import NoReturn

import msgspec

from wslcuda.hosts.link import RootlessLink
from wslcuda.machine import snapshot
from wslcuda.target import Problem


class Replay(RootlessLink):
    is_replay = True

    def __init__(self, path: str = "") -> None:
        """Without a `path`, it stands for a host whose facts the caller has already."""
        super().__init__(path, {})
        self._snapshot = snapshot.read(path) if path else None

    def open(self) -> None:
        self.greeting |= {"user": "user", "is_root": True}

    def invoke(
        self, function: str, arguments: Mapping[str, object], limit_s: float | None = None
    ) -> object:
        content = msgspec.to_builtins(self._snapshot or self._refuse())
        answers = {
            "facts.doctor_facts.observe": content,
            **dict.fromkeys(
                ("facts.probe.observe", "facts.quick_facts.observe"), content["evidence"]
            ),
        }
        return answers[function] if function in answers else self._refuse()

    def watch(self, on_progress: Callable[[str], None]) -> str:
        self._refuse()

    def close(self) -> None:
        pass

    def _refuse(self) -> NoReturn:
        raise Problem("bad-setting", "this needs the machine itself, not a snapshot")
