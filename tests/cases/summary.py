"""Cut what a replay gives down to what its case is about."""

import re

# These keep everything: each line of output, and each remote call with its arguments.
TRANSCRIPTS = {
    "conda/new",
    "converged/idle",
    "converged/lock",
    "converged/undo",
    "converged/use",
    "dirty/purge-conflicts",
    "fresh/gpu-too-new",
    "fresh/not-confirmed",
    "fresh/pick",
    "fresh/with-no-solution",
    "fresh/role-fails",
    "fresh/no-sudo",
    "native/driver",
    "toolchain/rootless-idle",
    "upkeep/remove-environment",
}
_ABOUT_THE_MACHINE = ("schema", "name", "system", "driver", "gpus", "log")


def cut(name, results):
    return results if name in TRANSCRIPTS else _summarize(results)


def _summarize(results):
    output = results.get("output", {})
    summary = {"status": results["status"]}
    if isinstance(output, list):
        summary["output"] = output
    else:
        hosts = [_summarize_report(host) for host in output.get("hosts", [])]
        summary |= _summarize_report(output) | (hosts[0] if len(hosts) == 1 else {"hosts": hosts})
    calls = next(iter(results.get("calls", {}).values()), [])
    plays = [play for plays in results.get("ansible", {}).values() for play in plays]
    variables = []
    for play in plays:
        variables += {} if (own := _list_variables(play)) in variables else [own]
    summary |= {
        "variables": variables[0] if len(variables) == 1 else variables,
        "calls": [".".join(name.split(".")[-2:]) for call in calls for name in call],
        "asks_the_index": results["asks_the_index"],
        "written": list(results.get("written", {})),
    }
    return _drop_empty(summary) | {"status": results["status"]}


def _summarize_report(report):
    """Leave the wording out, but for the commands that it suggests."""
    error = report.get("error") or {}
    advice = [*report.get("warnings", []), error.get("hint") or ""]
    summary = {key: value for key, value in report.items() if key not in _ABOUT_THE_MACHINE} | {
        "hosts": None,
        "error": error.get("code"),
        "warnings": len(report.get("warnings", [])),
        "suggests": [command for text in advice for command in re.findall(r"wslcuda up\b.*", text)],
        "steps": [
            f"{step['role']}: {step['action']} {', '.join(step['items'])}"
            for step in report.get("steps", [])
        ],
        "checks": [f"{each['name']}: {each['result']}" for each in report.get("checks", [])],
        "findings": [finding["code"] for finding in report.get("findings", [])],
        "runs": [_summarize_report(run) for run in report.get("runs", [])],
        "passed_over": len(report.get("passed_over", [])),
        "reasons": len(report.get("reasons", [])),
    }
    if summary["checks"] == ["stand-in: passed"]:
        del summary["checks"]
    if stack := report.get("stack"):
        summary["stack"] = _drop_empty({**stack, "packages": None, **stack["packages"]})
    return _drop_empty(summary)


def _list_variables(play):
    """Return each role that is run, with the variables that have a value."""
    variables = play["variables"]
    roles = {role: {} for role in sorted(variables.get("__wslcuda_roles", []))}
    for name, value in variables.items():
        role = max((role for role in roles if name.startswith(role + "_")), key=len, default=None)
        if role and value not in (None, [], {}):
            roles[role][name.removeprefix(role + "_")] = value
    return roles or play["playbook"]


def _drop_empty(values):
    return {key: value for key, value in values.items() if value}
