"""Words the conclusion of a generalization study: a headline, and then the evidence for each held-out set."""

from collections.abc import Iterator, Mapping, Sequence

from memobench.core.look import HeldOut
from memobench.core.settings import Settings
from memobench.core.taxonomy import OPERATIONS
from memobench.studies.generalization.effects import CHOICE_MADE, HeldOutEffect, PairedRate, Verdict, suspects
from memobench.tasks.swapped_checkpoints import UNCHANGED
from memobench.text_format import counted, listed, percent, signed

Effects = Mapping[HeldOut, HeldOutEffect]

_HEADLINES: dict[Verdict, str] = {
    "drops": "The policy does worse with unseen {}.",
    "holds": "Its choice accuracy holds with unseen {}.",
    "unclear": "The effect of unseen {} is unclear.",
    "at_chance": "Nothing can be said of unseen {}: the policy is not clearly above chance with seen ones.",
    "untested": "Unseen {} were not tested.",
}
_NAMES = {"accuracy": "choice accuracy", "sr": "success", CHOICE_MADE: "how often a choice is made"}
_MOST_NAMED = 5


def statement(effects: Effects, seen: Settings, tasks: Sequence[str]) -> Iterator[str]:
    headline = " ".join(
        sentence.format(listed(sets))
        for verdict, sentence in _HEADLINES.items()
        if (sets := [name for name, effect in effects.items() if effect.verdict == verdict])
    )
    yield f"The policy's {headline[4:]}" if headline.startswith("Its ") else headline
    for name, effect in effects.items():
        if effect.verdict != "untested":
            yield " ".join([*_evidence(name, effect), *_limits(name, effect, seen, tasks)])
    other = "varied" if seen.look == "plain" else "plain"
    yield f"Seen means the {seen.look} look. For a policy that was trained on {other}, give --look {other}."


def _evidence(name: HeldOut, effect: HeldOutEffect) -> Iterator[str]:
    accuracy = effect.measures.get("accuracy")
    if accuracy is None:
        yield f"With unseen {name}, no checkpoint had a choice in both conditions."
    else:
        yield (
            f"With unseen {name}, choice accuracy goes {_from_to(accuracy)}, where chance is "
            f"{percent(accuracy.chance)}%: a change of {signed(accuracy.change.value)} points "
            f"[{signed(accuracy.change.low)}, {signed(accuracy.change.high)}]."
        )
    for word, sign in (("lower", -1), ("higher", 1)):
        changed = [
            _NAMES.get(key, f"{key} accuracy") + f" ({_from_to(measure)})" * (key != "accuracy")
            for key, measure in effect.measures.items()
            if measure.change.clear and sign * measure.change.value > 0
        ]
        if changed:
            yield f"Clearly {word}: {listed(changed)}."
    dropped = [task for task, measure in effect.by_task.items() if measure.learned and measure.drops]
    if dropped and len(effect.tasks) > 1:
        yield f"Choice accuracy clearly drops in {_some(dropped)}."
    if effect.verdict == "holds" and accuracy:
        loss = percent(max(0, -accuracy.change.low))
        lead = percent(accuracy.lead)
        yield f"That rules out an average loss of more than {loss} of its {lead} points over chance."
    elif effect.verdict != "drops" and effect.too_few_scenes:
        yield f"With only {counted(effect.scenes, 'scene')}, no drop could be clear. Give more --episodes."
    elif effect.verdict == "unclear":
        if names := suspects(effect.measures, effect.by_task):
            yield f"There are signs of a drop in {_some([_NAMES.get(name, name) for name in names])}."
        yield "A drop is neither shown nor ruled out. More --episodes may settle it."


def _limits(name: HeldOut, effect: HeldOutEffect, seen: Settings, tasks: Sequence[str]) -> Iterator[str]:
    """Yields what the evidence does not cover."""
    if "accuracy" in effect.measures and effect.measures["accuracy"].learned:
        measures = {key: effect.measures[key] for key in OPERATIONS if key in effect.measures}
        unlearned = [key for key, measure in measures.items() if not measure.learned] * (len(measures) > 1)
        guessed = [task for task, m in effect.by_task.items() if not m.learned] * (len(effect.tasks) > 1)
        if parts := [*unlearned, *guessed]:
            yield f"It says nothing of {_some(parts)}, where the seen choices are not clearly above chance."
        if missing := [key for key in effect.operations if key not in measures]:
            remedy = "" if seen.probe else " With --probe, every checkpoint comes up."
            yield f"No {' or '.join(missing)} checkpoint had a choice in both conditions.{remedy}"
    if left_out := [task for task in tasks if task not in effect.tasks]:
        yield f"It leaves out {_some(left_out)}, since {UNCHANGED.get(name, 'nothing changes there')}."


def _from_to(measure: PairedRate) -> str:
    return f"from {percent(measure.seen.value)}% to {percent(measure.unseen.value)}%"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return listed([*names[:_MOST_NAMED], f"{more} more"] if more > 1 else names)
