"""Goal expressions for tests: constructors, and a Hypothesis strategy."""

from hypothesis import strategies as st

from memobench.envs.libero.goals import Goal

NAMES = ("butter_1", "flat_stove_1")
"""Both are in the sample task with the stove."""


def atom(word, *names):
    return Goal(word, names)


def joined(word, *parts):
    return Goal(word, parts=parts)


ATOMS = [atom(word, name) for word in ("open", "turnon") for name in NAMES] + [atom("on", *NAMES)]
LATCHED = [atom(word, name) for word in ("wasopen", "wasturnedon") for name in NAMES]


def goals(connectives=("and", "or", "then")):
    def around(inner):
        several = st.builds(
            Goal,
            st.sampled_from(connectives),
            st.just(()),
            st.lists(inner, min_size=1, max_size=3).map(tuple),
        )
        return several | inner.map(lambda part: joined("not", part))

    return st.recursive(st.sampled_from(ATOMS + LATCHED), around, max_leaves=8)
