from long_tasks import episode_seconds, lamp_questions
from memobench.kit import Script, task


@task("temporal", continuing=True)
def still_waits(s: Script) -> None:
    """Every two minutes a lamp lights, and then nothing moves. An export of it has little to render."""
    lamp_questions(s, round(episode_seconds(s) / 136), lambda: s.helper.wait(120 * 20))
