"""Checks that each checkpoint has three memory texts of growing detail, which give the episode's answer."""

from collections.abc import Iterator
from dataclasses import replace

from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.core.audit_result import CheckResult, in_every_case


def check_templates(sample: AuditedEpisodes) -> CheckResult:
    """Checks that all episodes have the same checkpoints. Every other check assumes that they do."""
    templates = sample.task.templates(sample.settings.level)
    if "objects" in sample.settings.unseen:  # The texts then name other kinds than the task's own do.
        renamed = {d.checkpoint.name: d.checkpoint.template.text for d in sample.specs[0].decisions}
        templates = [replace(each, text=renamed.get(each.name, each.text)) for each in templates]
    faults = [
        f"those of episode {index} differ from another episode's"
        for index, spec in enumerate(sample.specs)
        if [decision.checkpoint.template for decision in spec.decisions] != templates
    ]
    claim = "every episode has the same checkpoints and text templates"
    return in_every_case("text", None, claim, len(sample.specs), faults)


def check_texts(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    for number, name in enumerate(sample.names):
        faults = []
        for decision in (decisions := sample.decisions(number)):
            texts = decision.checkpoint.text(decision.checkpoint.evidence(decision.events))
            if not len(texts[0]) < len(texts[1]) < len(texts[2]):
                faults.append(f"{texts} do not grow from coarse to fine")
            faults += [f"{t!r} lacks the answer" for t in texts if not all(r in t for r in decision.right)]
        claim = "three texts of growing detail each give the answer"
        yield in_every_case("text", name, claim, len(decisions), faults)
