"""Write each role's README.md and defaults/main.yml from its argument spec."""

import json
from pathlib import Path
from typing import Any

import yaml

ROLES = Path(__file__).resolve().parents[1] / "roles"


class _Indenting(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _spec(role: Path) -> Any:
    return yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]


def write_defaults(role: Path) -> None:
    options = _spec(role)["options"]
    if defaults := {name: each["default"] for name, each in options.items() if "default" in each}:
        head = "---\n# Generated from meta/argument_specs.yml by ./run docs.\n"
        (role / "defaults").mkdir(exist_ok=True)
        (role / "defaults/main.yml").write_text(
            head + yaml.dump(defaults, Dumper=_Indenting, sort_keys=False)
        )


def page(role: Path) -> str:
    spec = _spec(role)
    rows = [_row(name, option) for name, option in spec["options"].items()]
    head = ["| Variable | Type | Default | Meaning |", "|---|---|---|---|"]
    paragraphs = [
        "<!-- Generated from meta/argument_specs.yml by ./run docs. -->",
        f"# wslcuda.gpu.{role.name}",
        spec["short_description"] + ".",
        *spec.get("description", []),
        "\n".join([*head, *rows]) if rows else "It has no variables.",
        "[Roles and playbook](../../docs/guides/ansible.md) shows how to use it.",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _row(name: str, option: dict[str, Any]) -> str:
    kind = " or ".join(f"`{each}`" for each in option.get("choices", [])) or option["type"]
    kind += f" of {option['elements']}" if "elements" in option else ""
    default = f"`{json.dumps(option['default'])}`" if "default" in option else ""
    meaning = option["description"].replace("|", "\\|")
    return (
        f"| `{name}` | {kind} | {'required' if option.get('required') else default} | {meaning} |"
    )


if __name__ == "__main__":
    for each in sorted(ROLES.iterdir()):
        (each / "README.md").write_text(page(each))
        write_defaults(each)
