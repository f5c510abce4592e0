"""Run a script as far as its last import, and then the imports of its `main`.

This is the judge of `./run bench projects`. It runs in the project's Python, and shares no code
with the product's own reading of imports.
"""

import ast
import json
import os
import sys


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        text = file.read()
    if path.endswith(".ipynb"):
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        text = "".join(cells[0]["source"])
    tree, kinds = ast.parse(text), (ast.Import, ast.ImportFrom)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    inner = [node for each in functions if each.name == "main" for node in each.body]
    ends = [place + 1 for place, node in enumerate(tree.body) if isinstance(node, kinds)]
    tree.body = tree.body[: max(ends, default=0)] + [
        node for node in inner if isinstance(node, kinds)
    ]
    folder = os.path.dirname(path)
    is_in_package = any(
        os.path.exists(os.path.join(each, "__init__.py"))
        for each in (folder, os.path.dirname(folder) or folder)
    )
    package = folder.replace("src/", "", 1).replace("/", ".") if is_in_package else None
    sys.argv, sys.path[:1] = (
        [path],
        [os.getcwd()] if package else [os.path.abspath(folder), os.getcwd()],
    )
    names = {"__name__": "script", "__file__": os.path.abspath(path), "__package__": package}
    exec(compile(tree, path, "exec"), names)


if __name__ == "__main__":
    main(sys.argv[1])
