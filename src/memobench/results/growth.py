"""When a run may grow by episodes or by tasks, and when runs on different tasks are parts of one."""

from collections.abc import Sequence
from itertools import combinations

from msgspec.structs import replace

from memobench.core.identity import identity_doubt
from memobench.core.policy_spec import is_opaque
from memobench.core.suite import PlannedTask
from memobench.core.taxonomy import FAMILIES
from memobench.results.plan import FirstSize, Plan, plan_difference


def joined_tasks(plans: Sequence[Plan]) -> tuple[PlannedTask, ...]:
    """Returns the tasks of all the plans, each as the first plan that has it describes it.

    They are in the order of the last plan that has them all, or else by family and name.
    """
    tasks = {task.name: task for plan in reversed(plans) for task in plan.tasks}
    for plan in reversed(plans):
        if len(plan.tasks) == len(tasks):
            return tuple(tasks[task.name] for task in plan.tasks)
    return tuple(sorted(tasks.values(), key=lambda task: (FAMILIES.index(task.family), task.name)))


def difference_beyond_size(first: Plan, second: Plan) -> str | None:
    """Returns `plan_difference`, apart from the number of episodes and the tasks that only one plan has."""
    return plan_difference(
        replace(first, tasks=joined_tasks([first, second])),
        replace(second, tasks=joined_tasks([second, first]), episodes=first.episodes),
    )


def grown_plan(stored: Plan, wanted: Plan) -> Plan:
    """Returns the stored plan with the episodes and the tasks of both."""
    tasks, episodes = joined_tasks([stored, wanted]), max(stored.episodes, wanted.episodes)
    if (len(tasks), episodes) == (len(stored.tasks), stored.episodes):
        return stored
    first = stored.first_size or FirstSize(tuple(sorted(task.name for task in stored.tasks)), stored.episodes)
    return replace(stored, tasks=tasks, episodes=episodes, first_size=first if stored.shard[1] > 1 else None)


def left_out(stored: Plan, wanted: Plan) -> list[str]:
    """Returns the names of the stored tasks that `wanted` lacks."""
    names = {task.name for task in wanted.tasks}
    return [task.name for task in stored.tasks if task.name not in names]


def parts_of_one_run(plans: Sequence[Plan]) -> list[list[int]]:
    """Groups the numbers of the plans that are of one policy and setup, and share no task.

    If two such plans do share a task, as two training seeds would, nothing tells which belong together. All
    of them then stay apart.
    """
    alike: list[list[int]] = []
    for number, plan in enumerate(plans):
        for group in alike:
            if all(plans[other].episodes == plan.episodes and _alike(plans[other], plan) for other in group):
                group.append(number)
                break
        else:
            alike.append([number])
    groups = []
    for group in alike:
        apart = all(_disjoint(plans[one], plans[other]) for one, other in combinations(group, 2))
        groups += [group] if apart else [[number] for number in group]
    return sorted(groups)


def too_small_to_merge(plan: Plan, other: Plan) -> bool:
    """Returns whether only its smaller number of episodes keeps a plan from merging with another."""
    return plan.episodes < other.episodes and _disjoint(plan, other) and _alike(plan, other)


def _disjoint(first: Plan, second: Plan) -> bool:
    return len(left_out(first, second)) == len(first.tasks)


def _alike(first: Plan, second: Plan) -> bool:
    if (first.shard[1], second.shard[1]) != (1, 1) or first.tags != second.tags:
        return False
    if first.declared and second.declared and first.declared != second.declared:
        return False
    # Servers at two addresses are more likely two models than one, unless they say otherwise.
    if (
        first.policy != second.policy
        and is_opaque(first.policy)
        and identity_doubt(first.identity, second.identity)
    ):
        return False
    return difference_beyond_size(first, second) is None
