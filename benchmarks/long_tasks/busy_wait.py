from long_tasks import episode_seconds, lamp_questions
from memobench.kit import Script, task


@task("temporal", continuing=True)
def busy_wait(s: Script) -> None:
    """A lamp lights. After chores and the helper's work, press its button."""
    lamp_questions(s, 1, lambda: s.busy(episode_seconds(s)))
