from contextlib import closing
from dataclasses import replace

import pytest
from server_process import serving
from synthetic_frames import observation

from memobench.core.policy import Frame
from memobench.core.policy_spec import load_policy

SOURCE = '''
import numpy as np
from memobench import Policy

class Visits(Policy):
    """Its first action holds the visits of the history frames, and then that of the query."""

    history = 1
    history_cameras = ("agentview",)

    def reset(self):
        self.visits = []

    def observe(self, frame):
        self.visits.append(frame.visit)

    def act(self, observation):
        return np.tile(np.resize([*self.visits, observation.visit], 7) / 10, (5, 1))
'''


@pytest.mark.parametrize("dialect", ["openpi", pytest.param("robomme", marks=pytest.mark.full)])
def test_a_served_policy_gets_the_visit_of_each_frame(dialect, tmp_path):
    (path := tmp_path / "visits.py").write_text(SOURCE)
    query = replace(observation(), visit=3)
    fields = {name: getattr(query, name) for name in Frame.__dataclass_fields__}
    with serving(f"py:{path}:Visits", "--protocol", dialect) as spec, closing(load_policy(spec)) as policy:
        policy.reset()
        for visit in (0, 1, 3):
            policy.observe(Frame(**fields | {"visit": visit}))
        assert (10 * policy.act(query)[0, :4]).round().tolist() == [0, 1, 3, 3]
