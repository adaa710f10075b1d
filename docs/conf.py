"""Sphinx's settings for the manual as a site: `make site`.

The pages are plain Markdown, so that they also read well in the repository. This file completes three of
them as the site is built, from what is kept in one place elsewhere: the front page and the navigation from
the README, the commands from their `--help`, and the Python reference from the docstrings.
"""

import contextlib
import io
import os
import re
from pathlib import Path
from unittest import mock

from memobench.cli.main import COMMAND_GROUPS, main

README = Path(__file__).parents[1] / "README.md"
PUBLIC_MODULES = {
    "memobench": {},
    "memobench.kit": {
        "NOT_SHOWN": "The label of the option that says that the answer was never shown.",
        "Operation": "The type of an operation's name: `storage`, `update` or `compression`.",
    },
    "memobench.learn": {"PAPER_WEIGHTS": "The paper's weight for each kind of alignment loss, by its name."},
}
"""Each module with its constants, whose docstrings autodoc cannot follow through an import."""

project = html_title = "memobench"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_show_sourcelink = html_copy_source = False
html_show_search_summary = (
    False  # A browser may not fetch those excerpts for a page that was opened as a file.
)
html_theme_options = {"light_css_variables": {"code-font-size": "75%"}}
smartquotes = False  # They would turn the two hyphens of a flag into a dash.
myst_heading_anchors = 4

default_role = "literal"  # Docstrings put code in single backticks.
napoleon_use_ivar = True
autodoc_mock_imports = ["array_api_compat", "torch"]  # So the site builds without the `learn` extra.
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
python_use_unqualified_type_names = True


def front_page(_):
    """The README, and a group in the navigation for each of its tables of pages."""
    readme = README.read_text("utf-8")
    text = re.sub(r"\]\((?!https?:|#)(docs/)?", lambda link: "](" if link[1] else "](../", readme)
    for group in readme.partition("\n## The manual\n")[2].partition("\n## ")[0].split("\n### ")[1:]:
        pages = "\n".join(re.findall(r"(?m)^\| \[.*?\]\(docs/([\w-]+)\.md\) \|", group))
        text += f"\n```{{toctree}}\n:hidden:\n:caption: {group.splitlines()[0]}\n\n{pages}\n```\n"
    return text


def command_reference(text):
    for job, commands in COMMAND_GROUPS.items():
        text += f"\n## {job}\n"
        for name in commands:
            with mock.patch.dict(os.environ, COLUMNS="88"), contextlib.redirect_stdout(io.StringIO()) as out:
                main([name, "--help"])
            text += f"\n### `memobench {name}`\n\n```text\n{out.getvalue().strip()}\n```\n"
    return text


def python_reference(text):
    for module, constants in PUBLIC_MODULES.items():
        options = (
            ":members:\n   :exclude-members: kit\n   :inherited-members: Module, Struct, BaseException, tuple"
        )
        text += f"\n## `{module}`\n\n```{{eval-rst}}\n.. automodule:: {module}\n   {options}\n```\n"
        for name, meaning in constants.items():
            text += f"\n```{{py:data}} {name}\n:module: {module}\n\n{meaning}\n```\n"
    return text


def show_examples_as_code(_app, _kind, _name, _object, _options, lines):
    lines[:] = re.sub(r"(?m)^Example:$", "Example::\n", "\n".join(lines)).split("\n")


def complete_page(_, name, source):
    source[0] = source[0].replace("](../README.md", "](index.md")
    if complete := {"index": front_page, "commands": command_reference, "api": python_reference}.get(name):
        source[0] = complete(source[0])


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("autodoc-process-docstring", show_examples_as_code, priority=400)  # Before napoleon.
