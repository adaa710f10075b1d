from hypothesis import given, settings
from hypothesis import strategies as st

from memobench.tasks.checkpoint import Checkpoint, CheckpointTemplate
from memobench.tasks.event_log import Event, IndexedEvents

LABELS = ["a", "b", "c"]


def follows_pointer(log):
    """Which fact it reads depends on another, so the facts that it reads change as the log grows."""
    return log.recall(log.recall("a"))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from([*LABELS, "other"]), st.sampled_from(LABELS)), max_size=25), st.data()
)
def test_an_indexed_log_answers_as_a_plain_list_does(notes, data):
    plain = [Event(fact, value, "") for fact, value in [*notes, *zip(LABELS, "bca", strict=True)]]
    indexed = IndexedEvents()
    for event in plain:
        indexed.append(event)
    view = indexed[:]
    indexed.append(Event("a", "c", "This comes after the view was taken."))
    part = data.draw(st.slices(len(plain)))
    assert list(view[part]) == plain[part] and view[-1] is plain[-1]

    template = CheckpointTemplate("q", "update", ("", "", ""))
    checkpoint = Checkpoint(template, follows_pointer, dict.fromkeys(LABELS, ()), {}, {}, None)
    assert checkpoint.evidence(view) == checkpoint.evidence(plain)
    earlier = {label for n in range(len(plain)) for label in checkpoint.answer(plain[:n])}
    assert checkpoint.stale(view, ()) == earlier - set(checkpoint.right(plain))
