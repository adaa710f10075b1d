from long_tasks import episode_seconds, lamp_questions
from memobench.kit import Script, task

QUESTION_SECONDS = 20


@task("temporal", continuing=True)
def many_lamps(s: Script) -> None:
    """Again and again a lamp lights. After a little busy time, press its button."""
    lamp_questions(s, episode_seconds(s) // QUESTION_SECONDS, lambda: s.busy(6))
