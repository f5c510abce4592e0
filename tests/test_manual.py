"""The manual agrees with the product, and its links and commands work."""

import ast
import re
import shlex
from typing import get_args

import click
from wslcuda.target.base.problem import Code

from scripts import cli_docs, error_codes
from tests import recipes
from wslcuda import cli
from wslcuda.cli.options import CommandWithCheck
from wslcuda.collection import ROOT
from wslcuda.settings.request import SETTINGS, format_flag

PAGES = sorted(
    page
    for where in ("*", "docs/**/*", "roles/*/*", "tests/*/*")
    for page in ROOT.glob(where + ".md")
)
RUNS_OWN_VERBS = {"demo", "test", "bench", "lint", "docs", "samples"}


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
    if isinstance(verb, CommandWithCheck) and "--" in words:
        words = words[: words.index("--")]
    own = click.Context(verb, context, **verb.context_settings)
    _, left_over, _ = verb.make_parser(own).parse_args(words[1:])
    assert left_over == [], words


def test_the_reference_is_current_and_lists_every_setting():
    page = cli_docs.render_page()
    assert (ROOT / "docs/reference/cli.md").read_text() == page, "run ./run docs"
    assert [
        name for name in SETTINGS if not re.search(f"(?m)^[|] .*`{format_flag(name)}", page)
    ] == []


def test_each_error_code_is_listed_with_what_to_do():
    page, codes = error_codes.render_page(), get_args(Code)
    assert (ROOT / "docs/reference/errors.md").read_text() == page, "run ./run docs"
    assert {"no-solution", "wsl1"} < set(codes) > set(error_codes.ADVICE)
    assert [code for code in codes if f"`{code}`" not in page] == []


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
    assert [command for command in recipes.RECIPES.values() if "wslcuda " not in command] == []


def test_runs_help_lists_each_verb_and_fits_80_columns():
    text = ast.get_docstring(ast.parse((ROOT / "run").read_text()))
    verbs = [name for name in cli.verbs.list_commands(None) if f"\n  {name} " not in text]
    assert (verbs, max(map(len, text.splitlines())) < 80) == ([], True)
