"""Each checkpoint has three distinct memory texts, filled in with the episode's own facts."""

from collections.abc import Iterator

from memobench.audit.sample import Sample
from memobench.core.audit_result import CheckResult, exact


def check_templates(sample: Sample) -> CheckResult:
    """The other checks rest on this one."""
    templates = sample.task.templates(sample.settings.level)
    faults = [
        f"episode {index} has others"
        for index, play in enumerate(sample.plays)
        if [decision.checkpoint.template for decision in play.decisions] != templates
    ]
    return exact(
        "text", None, "every episode has the same checkpoints and text templates", len(sample.plays), faults
    )


def check_texts(sample: Sample) -> Iterator[CheckResult]:
    for number, name in enumerate(sample.names):
        faults = []
        for decision in (decisions := sample.decisions(number)):
            texts = decision.checkpoint.text(decision.checkpoint.evidence(decision.events))
            if not len(texts[0]) < len(texts[1]) < len(texts[2]):
                faults.append(f"{texts} do not grow from coarse to fine")
            faults += [
                f"{text!r} lacks the answer" for text in texts if not all(r in text for r in decision.right)
            ]
        yield exact(
            "text", name, "three texts of growing detail each give the answer", len(decisions), faults
        )
