"""The manual agrees with the product, and its links and commands work."""

import ast
import re
import shlex

import click
import pytest

from scripts import cli_docs
from tests import recipes
from wslcuda import cli
from wslcuda.collection import ROOT
from wslcuda.settings.request import SETTINGS, format_flag

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("roles/*/README.md")])
RUNS_OWN_VERBS = {"demo", "test", "bench", "lint", "docs", "picture"}


def list_links(page):
    """Return the file and the anchor of each link within the repository."""
    return [
        ((page.parent / (path or page.name)).resolve(), anchor)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]


def list_anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    return [
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        for title in re.findall(r"(?m)^#+ (.*)", prose)
    ]


def list_commands(page):
    """Return the arguments of each wslcuda command in a page's shell blocks."""
    blocks = "".join(re.findall(r"(?s)```(?:sh|console)\n(.*?)```", page.read_text()))
    pattern = r"(?m)(?:^|\$ |\$\(|\| )(?:wslcuda|\./run) ([^|>)\n]*)"
    commands = [shlex.split(text, comments=True) for text in re.findall(pattern, blocks)]
    return [words for words in commands if words[0] not in RUNS_OWN_VERBS]


def require_valid_usage(words):
    """Parse a command with the real parser, but run none of its callbacks."""
    context = click.Context(cli.verbs)
    verb = cli.verbs.get_command(context, words[0])
    assert verb, words
    _, left_over, _ = verb.make_parser(click.Context(verb, context)).parse_args(words[1:])
    assert left_over == [], words


def find_recipes_run(source):
    """Return the titles of the recipes whose text reaches a call in a test of this file.

    A recipe counts in a test, or in a fixture or helper that a test leads to. It does not count in
    a comment, in a test that is always skipped, or where its text is dropped.
    """
    functions = {
        node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)
    }
    pending = [name for name in functions if name.startswith("test_")]
    titles = set()
    while pending:
        function = functions.pop(pending.pop(), None)
        if function is None or any(map(is_skip, function.decorator_list)):
            continue
        pending += [argument.arg for argument in function.args.args]
        pending += [node.id for node in ast.walk(function) if isinstance(node, ast.Name)]
        titles |= find_recipes_passed_on(function)
    return titles


def is_skip(decorator):
    return re.match(r"pytest\.mark\.(skip|xfail)\b", ast.unparse(decorator))


def find_recipes_passed_on(function):
    arguments = [
        node
        for call in ast.walk(function)
        if isinstance(call, ast.Call)
        for argument in [*call.args, *call.keywords]
        for node in ast.walk(argument)
    ]
    names = {node.id for node in arguments if isinstance(node, ast.Name)}
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in names:
            arguments += ast.walk(node.value)
    return {
        ast.literal_eval(node.args[0])
        for node in arguments
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "recipe"
    }


def test_the_reference_is_current_and_lists_every_setting():
    page = cli_docs.render_page()
    assert (ROOT / "docs/reference/cli.md").read_text() == page, "run ./run docs"
    assert [
        name for name in SETTINGS if not re.search(f"(?m)^[|] .*`{format_flag(name)}", page)
    ] == []


def test_links_lead_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in list_links(page)
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    linked = {target for target, _ in list_links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - linked == set()


def test_every_command_shown_has_a_real_verb_and_real_flags():
    commands = [words for page in PAGES for words in list_commands(page)]
    assert len(commands) > 100
    for words in commands:
        require_valid_usage(words)


def test_each_recipe_is_one_command_under_a_heading_of_its_own():
    blocks = sum(guide.read_text().count("```sh") for guide in recipes.GUIDES)
    assert len(recipes.RECIPES) == blocks > 0
    assert [command for command in recipes.RECIPES.values() if "\n" in command] == []
    assert sum(len(list_commands(guide)) for guide in recipes.GUIDES) == blocks


def test_a_test_runs_each_recipe():
    sources = [path.read_text() for path in (ROOT / "tests").glob("*/test_*.py")]
    run = [find_recipes_run(source) for source in sources if "tests.recipes" in source]
    assert set().union(*run) == set(recipes.RECIPES)


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ("def test_a(): run(recipe('x'))", True),
        ("def test_a(): words = recipe('x'); run(words)", True),
        ("def host(): run(recipe('x'))\ndef test_a(host): pass", True),
        ("def test_a(): pass  # run(recipe('x'))", False),
        ("def test_a(): words = recipe('x')", False),
        ("def unused(): run(recipe('x'))", False),
        ("@pytest.mark.skip\ndef test_a(): run(recipe('x'))", False),
    ],
)
def test_a_recipe_that_is_only_mentioned_does_not_count(source, counts):
    assert ("x" in find_recipes_run(source)) == counts


def test_runs_help_lists_each_verb_and_fits_80_columns():
    text = ast.get_docstring(ast.parse((ROOT / "run").read_text()))
    verbs = [name for name in cli.verbs.list_commands(None) if f"\n  {name} " not in text]
    assert (verbs, max(map(len, text.splitlines())) < 80) == ([], True)
