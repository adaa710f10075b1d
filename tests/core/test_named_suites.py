import pytest

from memobench.core.named_suites import (
    DEFAULT_EPISODES,
    NAMED_SUITES,
    covered_suites,
    episode_count,
    find_suite,
)
from memobench.errors import UsageError
from memobench.tasks.registry import select_tasks


def versions(selector):
    return {task.name: task.version for task in select_tasks(selector)}


def test_core_is_the_default_and_no_family_or_glob_reaches_beyond_it():
    assert len(versions("core")) == 30
    assert list(versions("CORE").items()) == list(versions(None).items())
    assert (
        versions("all") == versions("*") == versions("temporal,spatial,object,procedural") == versions(None)
    )


def test_an_earlier_version_of_a_suite_stays_playable():
    assert versions("core@1") == dict.fromkeys(versions(None), 1)
    assert versions("core,lamp-order@1") == versions(None) | {"lamp-order": 1}


def test_an_unknown_version_of_a_suite_lists_those_that_exist():
    with pytest.raises(UsageError, match=r"no version 9 of core\. Give @1 or @2"):
        select_tasks("core@9")


def test_only_the_default_number_of_episodes_gives_way_to_the_suites():
    own = find_suite("long").episodes
    assert own != 50 and episode_count(" Long ", DEFAULT_EPISODES) == own
    assert episode_count("long", 50) == episode_count("spatial", DEFAULT_EPISODES) == 50
    assert type(episode_count(None, DEFAULT_EPISODES)) is int


@pytest.mark.parametrize("suite", NAMED_SUITES, ids=lambda suite: f"{suite.name}@{suite.version}")
def test_a_suite_is_covered_only_in_full_and_at_its_own_versions(suite):
    first, *others = suite.tasks
    assert covered_suites({**suite.tasks, "mine": 1}) == {suite.name: suite.version}
    assert suite.name not in covered_suites({name: suite.tasks[name] for name in others})
    assert suite.name not in covered_suites({**suite.tasks, first: 99})
