"""Write each role's README.md from its argument spec."""

import json
from pathlib import Path
from typing import Any

import yaml

ROLES = Path(__file__).resolve().parents[1] / "roles"


def page(role: Path) -> str:
    spec = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    rows = [_row(name, option) for name, option in spec["options"].items()]
    head = ["| Variable | Type | Default | Meaning |", "|---|---|---|---|"]
    paragraphs = [
        "<!-- Generated from meta/argument_specs.yml by scripts/role_docs.py. -->",
        f"# wslcuda.gpu.{role.name}",
        spec["short_description"] + ".",
        *spec.get("description", []),
        "\n".join([*head, *rows]) if rows else "It has no variables.",
        "[Roles and playbook](../../docs/ansible.md) shows how to use it.",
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
