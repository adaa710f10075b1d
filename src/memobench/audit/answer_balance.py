"""Rule 2: answers are balanced, and independent of the layout, the wording and the length of the video."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from scipy.stats import chi2

from memobench.audit.sample import Sample, at_chance, chance
from memobench.core.audit_result import CheckResult, exact
from memobench.tasks.episode_spec import Decision, EpisodeSpec
from memobench.tasks.twins import look, outlook

_SCENES = 4


def check_balance(sample: Sample) -> Iterator[CheckResult]:
    yield _first_answers(sample)
    histories = _histories(sample)
    for number, name in enumerate(sample.names):
        yield _spread(name, sample.decisions(number))
        yield at_chance("balance", name, "the best guess without memory", _best_guesses(histories, number))
        if number:
            yield at_chance("balance", name, "a guesser that got here by luck", _survivors(histories, number))


def _first_answers(sample: Sample) -> CheckResult:
    twins, decisions = sample.task.twins(sample.settings.level), sample.decisions(0)
    faults = []
    for start in (starts := range(0, len(decisions) - twins + 1, twins)):
        answers = Counter(label for decision in decisions[start : start + twins] for label in decision.right)
        if answers.keys() != decisions[start].checkpoint.options.keys() or len(set(answers.values())) > 1:
            faults.append(f"episodes {start} to {start + twins - 1} have {dict(answers)}")
    return exact(
        "balance", sample.names[0], "the twins of a scene take each answer alike", len(starts), faults
    )


def _spread(name: str, decisions: Sequence[Decision]) -> CheckResult:
    """Pearson's test. Options go by their place in the list, since names may change with the scene."""
    observed, expected = Counter[int](), defaultdict[int, float](float)
    for decision in decisions:
        for place, label in enumerate(decision.checkpoint.options):
            observed[place] += label in decision.right
            expected[place] += chance(decision)
    statistic = sum((observed[place] - mean) ** 2 / mean for place, mean in expected.items())
    detail = f"the options are right {', '.join(str(observed[place]) for place in expected)} times"
    return CheckResult(
        "balance",
        name,
        "answers are evenly spread",
        True,
        detail,
        float(chi2.sf(statistic, len(expected) - 1)),
    )


def _histories(sample: Sample) -> list[EpisodeSpec]:
    """Many histories in each of a few scenes, so that a guesser can learn those scenes by heart."""
    rng, twins = random.Random(0), sample.task.twins(sample.settings.level)
    draws = 2 * len(sample.plays[0].variant)
    return [
        sample.task.episode_spec(
            sample.key(n % _SCENES * twins), variant=[rng.getrandbits(30) for _ in range(draws)]
        )
        for n in range(sample.scripts)
    ]


def _best_guesses(histories: Sequence[EpisodeSpec], number: int) -> list[tuple[bool, float]]:
    """Each guess is what was most often right with the same words, table and length of video."""
    seen: defaultdict[Hashable, Counter[str]] = defaultdict(Counter)
    guesses = []
    for play in histories:
        decision = play.decisions[number]
        answers = seen[outlook(play.scene, decision), decision.watched]
        if answers:
            guesses.append((answers.most_common(1)[0][0] in decision.right, chance(decision)))
        answers.update(decision.right)
    return guesses


def _survivors(histories: Sequence[EpisodeSpec], number: int) -> list[tuple[bool, float]]:
    """A fixed habit reaches a checkpoint only where it had the earlier answers right, so in effect it knows
    them. But where things look as they did before, it must do as it did then.

    It is held to the level of storage alone at an update, whose answer never is the first value.
    """
    seen: defaultdict[Hashable, Counter[str]] = defaultdict(Counter)
    guesses = []
    for play in histories:
        decision = play.decisions[number]
        habit = [(look(play.scene, d), d.right[d.checkpoint.favourite]) for d in play.decisions[:number]]
        answers = seen[tuple(label for _, label in habit), tuple(decision.checkpoint.options)]
        guess = dict(habit).get(look(play.scene, decision)) or max(
            answers, key=answers.__getitem__, default=None
        )
        if guess is not None:
            level = decision.checkpoint.storage_level(decision.events) or chance(decision)
            guesses.append((guess in decision.right, level))
        answers.update(decision.right)
    return guesses
