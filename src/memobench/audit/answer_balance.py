"""Checks that answers are balanced, and independent of the layout, the wording and the video's length."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from scipy.stats import chi2

from memobench.audit.audited_episodes import AuditedEpisodes, at_chance, chance
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.tasks.episode_spec import Decision, EpisodeSpec
from memobench.tasks.twins import memoryless_inputs, visible_state


def check_balance(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    yield _check_first_answers(sample)
    histories = sample.histories
    for number, name in enumerate(sample.names):
        yield _check_even_spread(name, sample.decisions(number))
        yield at_chance("balance", name, "the best guess without memory", _best_guesses(histories, number))
        if number and not sample.task.continuing:  # There, `check_given_away` tells it every earlier answer.
            yield at_chance(
                "balance",
                name,
                "a guesser that got here by luck",
                _lucky_guesses(histories, number),
            )


def _check_first_answers(sample: AuditedEpisodes) -> CheckResult:
    """Checks that, among the twins of a scene, each option of the first checkpoint is right equally often."""
    twins, decisions = sample.twins, sample.decisions(0)
    faults = []
    for start in (starts := range(0, len(decisions) - twins + 1, twins)):
        answers = Counter(label for decision in decisions[start : start + twins] for label in decision.right)
        if answers.keys() != decisions[start].checkpoint.options.keys() or len(set(answers.values())) > 1:
            counts = ", ".join(
                f"{label} in {answers[label]}" for label in decisions[start].checkpoint.options
            )
            faults.append(f"of episodes {start} to {start + twins - 1}, the answer is {counts}")
    claim = "the twins of a scene take each answer alike"
    return in_every_case("balance", sample.names[0], claim, len(starts), faults)


def _check_even_spread(name: str, decisions: Sequence[Decision]) -> CheckResult:
    """Runs Pearson's chi-squared test on how often each option is right.

    Options are identified by their position in the list, since their names may change with the scene.
    """
    observed, expected = Counter[int](), defaultdict[int, float](float)
    for decision in decisions:
        for position, label in enumerate(decision.checkpoint.options):
            observed[position] += label in decision.right
            expected[position] += chance(decision)
    statistic = sum((observed[position] - mean) ** 2 / mean for position, mean in expected.items())
    detail = f"the options are right {', '.join(str(observed[position]) for position in expected)} times"
    p = float(chi2.sf(statistic, len(expected) - 1))
    return CheckResult("balance", name, "answers are evenly spread", True, detail, p)


def _best_guesses(histories: Sequence[EpisodeSpec], number: int) -> list[tuple[bool, float]]:
    """Returns whether each guess is right, and its chance level, for a guesser without memory.

    It picks the option that was most often right before with the same words, table and length of video.
    """
    seen: defaultdict[Hashable, Counter[str]] = defaultdict(Counter)
    guesses = []
    for spec in histories:
        decision = spec.decisions[number]
        answers = seen[memoryless_inputs(spec.scene, decision), decision.watch_steps]
        if answers:
            guesses.append((answers.most_common(1)[0][0] in decision.right, chance(decision)))
        answers.update(decision.right)
    return guesses


def _lucky_guesses(histories: Sequence[EpisodeSpec], number: int) -> list[tuple[bool, float]]:
    """Returns whether each guess is right, and its chance level, for a guesser that passed so far by luck.

    A deterministic policy without memory reaches a checkpoint only if its earlier answers were right, so
    in effect it knows them. But where the scene looks as it did at an earlier checkpoint, it must repeat
    the answer that it gave there. An update's answer is never the first value, so there the guesser is
    compared with the level of storage alone.
    """
    seen: defaultdict[Hashable, Counter[str]] = defaultdict(Counter)
    guesses = []
    for spec in histories:
        decision = spec.decisions[number]
        earlier = [
            (visible_state(spec.scene, d), d.right[d.checkpoint.expert_choice])
            for d in spec.decisions[:number]
        ]
        answers = seen[tuple(label for _, label in earlier), tuple(decision.checkpoint.options)]
        commonest = max(answers, key=answers.__getitem__, default=None)
        guess = dict(earlier).get(visible_state(spec.scene, decision)) or commonest
        if guess is not None:
            level = decision.checkpoint.storage_level(decision.events) or chance(decision)
            guesses.append((guess in decision.right, level))
        answers.update(decision.right)
    return guesses
