"""Checks that, in an episode that goes on, no question gives away the answer to a later one.

Every policy learns a question's answer once it is over, since the table is then put as the script has it. So
that answer must say nothing about later ones, and the act must not uncover an item that a later one is about.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from memobench.audit.audited_episodes import AuditedEpisodes, at_chance
from memobench.audit.cue_visibility import RESOLUTION
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.core.scene import CAMERAS
from memobench.envs.native.cue_timing import needed_events
from memobench.sim import cameras
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import Decision, EpisodeSpec
from memobench.tasks.timetable import timetable

_Guesses = list[tuple[bool, float]]
"""For each guess, whether it was right, and its chance level."""


def check_given_away(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    if not sample.task.continuing:
        return
    specs = [*sample.specs, *sample.histories]
    facts = [[_facts(decision) for decision in spec.decisions] for spec in specs]
    uncovered = [list(_uncovered(sample.specs[index], index)) for index in sample.rendered_indices]
    for number, name in list(enumerate(sample.names))[1:]:
        naming, ruling_out = _Learner(names=True), _Learner(names=False)
        for spec, its_facts in zip(specs, facts, strict=True):
            earlier, decision = spec.decisions[:number], spec.decisions[number]
            related = [d for d, read in zip(earlier, its_facts, strict=False) if read & its_facts[number]]
            options = _open_options(decision, related)
            clues, right = _clues(earlier, decision, options), [o in decision.right for o in options]
            naming.guess_and_learn(clues, right)
            ruling_out.guess_and_learn(clues, right)
        yield at_chance("balance", name, "guessing from the earlier answers", naming.guesses)
        yield at_chance("balance", name, "ruling an option out by the earlier answers", ruling_out.guesses)
        faults = [fault for episode in uncovered for at, fault in episode if at == number]
        yield in_every_case("cue", name, "no earlier question uncovers its item", len(uncovered), faults)


class _Learner:
    """Guesses by the clue that has served it best so far. It learns each answer only after its guess.

    Args:
        names: Whether it looks for an option that is right, or for one that is wrong.
    """

    def __init__(self, names: bool) -> None:
        self.guesses: _Guesses = []
        self._names = names
        self._successes: defaultdict[Hashable, Counter[int]] = defaultdict(Counter)
        self._scores: defaultdict[int, float] = defaultdict(float)

    def guess_and_learn(self, clues: Sequence[Hashable], right: Sequence[bool]) -> None:
        wanted = [is_right == self._names for is_right in right]
        level = sum(wanted) / len(wanted)
        tallies = [self._successes[rule, clue, len(wanted)] for rule, clue in enumerate(clues)]
        hits = {rule: wanted[max(t, key=t.__getitem__)] for rule, t in enumerate(tallies) if t}
        if hits:
            self.guesses.append((hits[max(hits, key=self._scores.__getitem__)], level))
        for rule, hit in hits.items():
            self._scores[rule] += hit - level
        for tally in tallies:
            tally.update(position for position, success in enumerate(wanted) if success)


def _facts(decision: Decision) -> set[str]:
    return {event.fact for event in decision.checkpoint.evidence(decision.events)}


def _taken(decision: Decision) -> str:
    return decision.right[decision.checkpoint.expert_choice]


def _open_options(decision: Decision, related: Sequence[Decision]) -> list[str]:
    """Returns the options, without an update's first value if an earlier question has shown that.

    An update never ends on its first value, and the level of storage alone allows for that.
    """
    checkpoint = decision.checkpoint
    first = checkpoint.answer(decision.events, "no-update") if checkpoint.operation == "update" else ()
    known = set(first).intersection(map(_taken, related)) - set(decision.right)
    return [label for label in checkpoint.options if label not in known]


def _clues(earlier: Sequence[Decision], decision: Decision, options: Sequence[str]) -> list[Hashable]:
    """Returns what each of a fixed list of rules makes of the earlier answers and instructions.

    An answer is told by its position among `options`, if it is one of them.
    """

    def told(other: Decision) -> Hashable:
        label = _taken(other)
        return options.index(label) if label in options else (list(other.checkpoint.options).index(label),)

    answers = [told(other) for other in earlier]
    words = set(decision.instruction.split())
    most_alike = max(reversed(earlier), key=lambda other: len(words.intersection(other.instruction.split())))
    recency = {answer: number for number, answer in enumerate(answers)}
    return [
        *answers,
        (most_alike.instruction == decision.instruction, told(most_alike)),
        min(range(len(options)), key=lambda position: recency.get(position, -1)),
        min(range(len(options)), key=answers.count),
    ]


def _uncovered(spec: EpisodeSpec, index: int) -> Iterator[tuple[int, str]]:
    """Yields a question's number and a fault, where its hidden item shows after an earlier question's act."""
    table, shown = timetable(spec), list[set[str]]()
    for decision in spec.decisions[:-1]:
        after = spec.segments[decision.segment + 1]
        pose = resting_pose(spec.scene, after.start)
        views = [cameras.segment(spec.scene, pose, camera, RESOLUTION) for camera in CAMERAS]
        shown.append({view.elements[i].name for view in views for i in set(view.labels.flat) if i >= 0})
    for number, decision in enumerate(spec.decisions):
        needed = needed_events(decision.checkpoint, decision.events)
        cued = {name for event in needed if event.cue for name in event.cue.visible}
        handled = {subtask.subject.name for subtask in decision.checkpoint.options[_taken(decision)]}
        since = max((table.spans[event][1] for event in needed), default=table.questions[number])
        for other, start, names in zip(spec.decisions[:number], table.questions, shown, strict=False):
            if start >= since and (items := decision.hidden & (cued | handled) & names):
                yield number, f"in episode {index}, {other.checkpoint.name} shows the {min(items)}"
