"""HiF-VLA behind `openpi://HOST:8000?history=1`.

HiF-VLA's own server never computes its motion history, so this one calls what its LIBERO evaluator calls.
Copy it to the root of the HiF-VLA repository and run it there, with that evaluator's flags, after
`pip install openpi-client`. It does not import memobench.
"""

import os
import traceback
from collections import deque

import draccus
import numpy as np
from experiments.robot.libero import run_libero_eval as hif
from openpi_client import msgpack_numpy
from websockets.sync.server import serve


@draccus.wrap()
def main(cfg: hif.GenerateConfig):
    hif.set_seed_everywhere(cfg.seed)
    model, head, projector, processor, motion_manager, encoder = hif.initialize_model(cfg)
    token, size = motion_manager.get_motion_token(batch_size=1), hif.get_image_resize_size(cfg)

    def answer(request, frames):
        if request["reset"]:
            frames.clear()
        frames.extend(request["history/image"])  # The last of them is the present frame.
        if request.get("history/more"):  # More history follows, and no actions are needed yet.
            return {}
        seen = list(frames) or [request["observation/image"]]
        observation = {
            "full_image": hif.resize_image_for_policy(request["observation/image"], size),
            "wrist_image": hif.resize_image_for_policy(request["observation/wrist_image"], size),
            "state": request["observation/state"],
        }
        actions = hif.get_action(
            cfg,
            model,
            observation,
            request["prompt"],
            processor=processor,
            action_head=head,
            proprio_projector=projector,
            motion_token=token,
            motion_encoder=encoder,
            his_motion_seq=hif.get_mv_feat(seen, encoder, token, frames.maxlen),
            use_film=cfg.use_film,
        )
        return {"actions": np.array([hif.process_action(action, cfg.model_family) for action in actions])}

    def converse(connection):
        frames = deque(maxlen=cfg.history_length + 1)
        connection.send(msgpack_numpy.packb({}))
        for data in connection:
            try:
                connection.send(msgpack_numpy.packb(answer(msgpack_numpy.unpackb(data), frames)))
            except Exception:
                connection.send(traceback.format_exc())
                raise

    with serve(converse, "127.0.0.1", int(os.environ.get("PORT", "8000")), max_size=None) as server:
        server.serve_forever()


if __name__ == "__main__":
    main()
