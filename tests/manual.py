"""Reads the manual: its pages, their code blocks, and the `memobench` commands in them."""

import re
import shlex
from itertools import dropwhile, takewhile
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def prose(text):
    return re.sub(r"(?s)```.*?```", "", text)


def blocks(text, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


def shell_commands(script):
    """The arguments of each `memobench` in a shell script. A variable has its first value there, or is 1."""
    values = dict(re.findall(r"(?m)^\s*(?:for )?(\w+)(?:=\"?| in )([\w,@:/?=-]+)", script))
    script = re.sub(r"\$\{?(\w+)\}?", lambda found: values.get(found[1], "1"), script.replace("\\\n", " "))
    for line in script.splitlines():
        words = shlex.split(line, comments=True) if "memobench " in line else []
        words = list(dropwhile(re.compile(r"\w+=").match, words))
        if words and Path(words[0]).name == "memobench":
            yield list(takewhile(lambda word: word not in ("|", "&", "&&", ">"), words[1:]))
