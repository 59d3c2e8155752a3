"""Play a stage with an exported policy. This needs onnxruntime, and never imports torch.

mario-ppo export --checkpoint builtin:stages --world 1 --stage 1 --out policy.onnx
python examples/play_onnx.py policy.onnx
"""

import json
import sys

import gymnasium
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])

# The file says what the policy was trained to see and to do.
stored = session.get_modelmeta().custom_metadata_map
view = json.loads(stored["observation"])
view_names = "view", "height", "width", "crop_top", "crop_bottom", "colour", "resize", "max_pool", "stack"
env = gymnasium.make(
    "mario_ppo.gym:MarioPPO-v0",
    stages=json.loads(stored["stages"])[0],
    actions=json.loads(stored["action_set"]),
    frame_skip=json.loads(stored["frame_skip"]),
    past_actions=view["past_actions"],
    **{name: view[name] for name in view_names},
    # A greedy episode has no chance in it, and is not cut short when Mario stands still.
    idle_frames=0,
    sticky=0,
    stall_steps=0,
)

# Only a recurrent policy has a memory. It starts as zeros.
memory = {
    each.name: np.zeros((1, *each.shape[1:]), np.float32) for each in session.get_inputs() if each.name == "memory"
}
observation, info = env.reset(seed=0)
steps, ended = 0, False
while not ended:
    parts = observation if isinstance(observation, dict) else {"frames": observation}
    batch = {name: array[None] for name, array in parts.items()}
    log_probabilities, value, *next_memory = session.run(None, batch | memory)
    memory = dict(zip(memory, next_memory, strict=True))
    observation, reward, terminated, truncated, info = env.step(int(log_probabilities.argmax()))
    steps, ended = steps + 1, terminated or truncated
print(f"{'Cleared' if info['cleared'] else 'Ended'} at x={info['x']} after {steps} steps.")
