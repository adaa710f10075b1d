"""Scores one episode by the paper's rules, from the truth of simple atoms at each step."""

from collections.abc import Iterator

from memobench.core.record import FAILURE_OF, FailureMode
from memobench.envs.libero.bddl import BddlProblem
from memobench.envs.libero.goals import Goal, GoalProgress, Truth, advance, comes_true
from memobench.envs.libero.task import LiberoTask


class GoalLatch:
    """A goal, and the first step at which it held."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.step: int | None = None
        self._progress = GoalProgress()

    def update(self, truth: Truth, step: int) -> None:
        if self.step is None:
            self._progress = advance(self.goal, self._progress, truth)
            self.step = step if self._progress.holds else None


class GoalJudge:
    """Tracks a task's goals. Checkpoints may be met in any order, and only the task's goal ends it."""

    def __init__(self, task: LiberoTask, at_start: Truth) -> None:
        self._task = task
        self.goal = GoalLatch(task.problem.goal)
        self.checkpoints = [GoalLatch(checkpoint.goal) for checkpoint in task.checkpoints]
        self._mistakes: list[list[GoalLatch]] = []
        goals = [checkpoint.goal for checkpoint in task.checkpoints]
        for number, goal in enumerate(goals):
            others = _with_a_sibling(task.problem, goal) if task.family == "object" else ()
            # A goal that holds from the start, or that an earlier checkpoint asked for, is not a mix-up.
            mistakes = [g for g in others if g not in goals[:number] and not comes_true(g, at_start)]
            self._mistakes.append(list(map(GoalLatch, mistakes)))

    def update(self, truth: Truth, step: int) -> None:
        self.goal.update(truth, step)
        for checkpoint, mistakes in zip(self.checkpoints, self._mistakes, strict=True):
            checkpoint.update(truth, step)
            for mistake in mistakes if checkpoint.step is None else ():
                mistake.update(truth, step)

    @property
    def success(self) -> bool:
        return self.goal.step is not None

    @property
    def first_unmet(self) -> int | None:
        return next((n for n, checkpoint in enumerate(self.checkpoints) if checkpoint.step is None), None)

    def failure(self, level: int) -> FailureMode | None:
        """Returns the failure mode if the episode were to end now. `level` is the memory level."""
        if self.success:
            return None
        if (number := self.first_unmet) is None:
            return "execution_failure"
        if any(mistake.step is not None for mistake in self._mistakes[number]):
            return "reference_drift"
        return FAILURE_OF[self._task.checkpoints[number].memory.operations[level]]


def _with_a_sibling(problem: BddlProblem, goal: Goal) -> Iterator[Goal]:
    """Yields each goal in which one object, with its regions, is exchanged for another of its class."""
    named, entities = goal.names_used(), problem.entities
    for entity in dict.fromkeys(problem.owner(name) for name in named):
        for sibling in problem.siblings(entity) if entity in problem.objects else ():
            partners = {entity: sibling, sibling: entity}
            exchange = {
                name: partners[owner] + name.removeprefix(owner)
                for name in named
                if (owner := problem.owner(name)) in partners
            }
            if entities.issuperset(exchange.values()):
                yield goal.renamed(exchange)
