"""An instant policy that never fails, for timing the whole of `memobench study span`.

It is sent both cameras' images once a second, and reads its answer from the prompt of `--memory oracle`.
"""

import memobench


class Perfect(memobench.Policy):
    history, memobench_label = 20, "perfect"

    def choose(self, observation):
        pad = observation.memory.removesuffix(".").rpartition(" the ")[2]
        return next(number for number, option in enumerate(observation.options) if pad in option.words)
