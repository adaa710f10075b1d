"""Parses and checks a task's BDDL file. It extracts the goal, and makes the rest safe to give to LIBERO."""

import math
import re
from collections.abc import Collection
from typing import NoReturn

import msgspec

from memobench.envs.libero.bddl_syntax import BddlNode, read_list
from memobench.envs.libero.goals import CONNECTIVES, PREDICATES, SIMPLE, Goal, atom_problem
from memobench.envs.libero.text_files import TaskFileError

MAX_ENTITIES = 500
MAX_GOAL_ATOMS = 500

_REQUIRED = ("problem", ":language", ":init", ":goal")
_AT_START = {word: count for word, count in SIMPLE.items() if word != "up"}
_FACTOR = r"[-+]?(?:(?:np\.)?pi|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)"


class Entity(msgspec.Struct, frozen=True):
    """An object or a fixture."""

    kind: str
    """Its class in LIBERO."""
    place: str
    """The line and column of its class in the file, for messages."""


class BddlProblem(msgspec.Struct, frozen=True, kw_only=True):
    """The content of a BDDL file."""

    name: str
    """The name of LIBERO's class for the scene."""
    instruction: str
    objects: dict[str, Entity]
    """The objects and fixtures, by name."""
    regions: dict[str, str]
    """The target of each region, by the region's full name."""
    goal: Goal
    scene: str
    """The BDDL text to give LIBERO. It has plain numbers, no comments, and one simple atom as its goal."""
    places: dict[str, str]
    """The line and column of each section, and of the first use of each simple atom in the goal."""

    @property
    def entities(self) -> set[str]:
        return {*self.objects, *self.regions}

    def siblings(self, name: str) -> list[str]:
        """Returns the other objects of the same class."""
        kind = self.objects[name].kind
        return [other for other, entity in self.objects.items() if entity.kind == kind and other != name]

    def owner(self, entity: str) -> str:
        """Returns the object that a region lies on or, for an object, the object itself."""
        return self.regions.get(entity, entity)


def parse_problem(text: str, file: object) -> BddlProblem:
    """Parses BDDL text, or raises `TaskFileError`. `file` is the name that messages use."""
    return _ProblemParser(file).problem(read_list(text, file))


class _ProblemParser:
    def __init__(self, file: object) -> None:
        self._file = file
        self._places: dict[str, str] = {}

    def problem(self, root: BddlNode) -> BddlProblem:
        sections = self._sections(root)
        name = self._words(sections["problem"], "(problem NAME)", 1)[0]
        if ":domain" in sections and self._words(sections[":domain"], "(:domain robosuite)") != ["robosuite"]:
            self._refuse(sections[":domain"], "LIBERO has one domain. Write (:domain robosuite).")
        instruction = self._words(sections[":language"], "(:language WORDS), with no brackets among them")
        objects: dict[str, Entity] = {}
        for key in (":fixtures", ":objects"):
            self._declare(sections.get(key), objects)
        regions = self._regions(sections.get(":regions"))
        known = {*objects, *regions}
        for fact in sections[":init"].items[1:]:
            self._atom(fact, known, _AT_START)
        written = sections[":goal"].items
        if len(written) != 2:
            self._refuse(sections[":goal"], "There must be one goal. Join several with (And ...).")
        if _count_atoms(written[1]) > MAX_GOAL_ATOMS:
            self._refuse(written[1], f"The goal has more than {MAX_GOAL_ATOMS} atoms. Split the task.")
        goal = self._goal(written[1], known)
        written[1] = BddlNode("", f"(and {next(goal.atoms())})")
        return BddlProblem(
            name=name,
            instruction=" ".join(instruction),
            objects=objects,
            regions=regions,
            goal=goal,
            scene=str(root),
            places=self._places | {key: section.place for key, section in sections.items()},
        )

    def _refuse(self, node: BddlNode, problem: str) -> NoReturn:
        raise TaskFileError(self._file, node.place, problem)

    def _sections(self, root: BddlNode) -> dict[str, BddlNode]:
        """Returns the sections by keyword. Unknown ones are kept, since a fork of LIBERO may know them."""
        if root.head != "define":
            self._refuse(root, "This is no BDDL problem. Open it with (define (problem NAME) ...).")
        sections: dict[str, BddlNode] = {}
        for node in root.items[1:]:
            if node.head is None or not (node.head == "problem" or node.head.startswith(":")):
                self._refuse(node, "Expected a section, such as (:objects ...). Check the brackets.")
            if sections.setdefault(node.head, node) is not node:
                self._refuse(node, f"This is a second ({node.head} ...). Merge the two.")
        for key in _REQUIRED:
            if key not in sections:
                self._refuse(root, f"There is no ({key} ...) in this list. Add it, or check the brackets.")
        return sections

    def _words(self, node: BddlNode, form: str, count: int | None = None) -> list[str]:
        """Returns the words after a list's head, and refuses anything else. `form` is for the message."""
        rest = node.items[1:]
        for item in rest:
            if item.word is None:
                self._refuse(item, f"Expected a word. Write {form}.")
        if node.head is None or not rest or count not in (None, len(rest)):
            self._refuse(node, f"Write {form}.")
        return [str(item) for item in rest]

    def _declare(self, section: BddlNode | None, objects: dict[str, Entity]) -> None:
        if section is None or len(section.items) == 1:
            return
        self._words(section, "NAME... - CLASS")
        names: list[BddlNode] = []
        kinds: set[str] = set()
        items = iter(section.items[1:])
        for item in items:
            if item.word != "-":
                names.append(item)
                continue
            kind = next(items, None)
            if kind is None or not names:
                self._refuse(item, "Write NAME... - CLASS, with words on both sides of the hyphen.")
            if kind.word in kinds:
                self._refuse(
                    kind,
                    f"The class {kind.word!r} is listed twice, and LIBERO would drop the first list. "
                    "Put all its names before one hyphen.",
                )
            kinds.add(str(kind))
            for name in names:
                if name.word in objects:
                    self._refuse(name, f"{name.word!r} is declared twice. Rename one.")
                objects[str(name)] = Entity(str(kind), kind.place)
            names = []
        if names:
            self._refuse(names[0], f"{names[0].word!r:.80} has no class. Write NAME... - CLASS.")
        if len(objects) > MAX_ENTITIES:
            self._refuse(section, f"There are more than {MAX_ENTITIES} objects. Remove some.")

    def _regions(self, section: BddlNode | None) -> dict[str, str]:
        listed = section.items[1:] if section else []
        if len(listed) > MAX_ENTITIES:
            self._refuse(listed[MAX_ENTITIES], f"There are more than {MAX_ENTITIES} regions. Remove some.")
        regions = {}
        for region in listed:
            targets = [self._attribute(attribute) for attribute in region.items[1:]]
            target = next(filter(None, targets), None)
            if region.head is None or target is None:
                self._refuse(region, "Write a region as (NAME (:target FIXTURE) ...).")
            regions[f"{target}_{region.head}"] = target
        return regions

    def _attribute(self, node: BddlNode) -> str | None:
        """Checks one attribute of a region. Returns the region's target if the attribute is `:target`."""
        if node.head == ":target":
            return self._words(node, "(:target FIXTURE)", 1)[0]
        forms = {
            ":ranges": (4, "(:ranges ((X_MIN Y_MIN X_MAX Y_MAX) ...))"),
            ":yaw_rotation": (2, "(:yaw_rotation ((MIN MAX)))"),
            ":rgba": (4, "(:rgba (R G B A))"),
        }
        if node.head not in forms:
            self._refuse(node, "A region has only :target, :ranges, :yaw_rotation and :rgba. Check this one.")
        width, form = forms[node.head]
        if len(node.items) != 2 or node.items[1].word is not None:
            self._refuse(node, f"Write {form}.")
        for row in node.items[1:] if node.head == ":rgba" else node.items[1].items:
            if len(row.items) != width:
                self._refuse(row, f"Expected {width} numbers in brackets. Write {form}.")
            for number in row.items:
                number.word = repr(self._number(number))
        return None

    def _number(self, node: BddlNode) -> float:
        """Evaluates a number, or a product or quotient such as pi/2, which LIBERO would run as Python."""
        text, value = node.word or "", math.nan
        if len(text) < 100 and re.fullmatch(rf"{_FACTOR}(?:[*/]{_FACTOR})*", text):
            value = 1.0
            for sign, word in re.findall(rf"([*/])({_FACTOR})", f"*{text}"):
                factor = float(re.sub(r"(np\.)?pi", repr(math.pi), word))
                value = value * factor if sign == "*" else value / factor if factor else math.nan
        if not math.isfinite(value):
            self._refuse(node, f"{str(node)!r:.60} is not a number. Write one such as -0.25 or pi/2.")
        return value

    def _atom(self, node: BddlNode, known: Collection[str], predicates: dict[str, int]) -> Goal:
        if node.head is None:
            self._refuse(node, "Expected a predicate in brackets, such as (On bowl_1 plate_1).")
        names = [str(item) for item in node.items[1:]]
        if problem := atom_problem(node.head, names, known, predicates):
            self._refuse(node, problem)
        return Goal(node.head, tuple(names))

    def _goal(self, node: BddlNode, known: Collection[str]) -> Goal:
        if node.head not in CONNECTIVES:
            goal = self._atom(node, known, PREDICATES)
            self._places.setdefault(str(next(goal.atoms())), node.place)
            return goal
        parts = node.items[1:]
        if not parts or (node.head == "not" and len(parts) > 1):
            wanted = "one goal" if node.head == "not" else "one goal or more"
            self._refuse(node, f"{node.head!r} takes {wanted}, and has {len(parts)}. Give it {wanted}.")
        return Goal(node.head, parts=tuple(self._goal(part, known) for part in parts))


def _count_atoms(node: BddlNode) -> int:
    return sum(map(_count_atoms, node.items[1:])) if node.head in CONNECTIVES else 1
