"""A policy as ONNX, with all that a reader needs to feed it in the model's metadata."""

import contextlib
import dataclasses
import importlib.util
import io
import json
import logging
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mario_ppo.base.files import write_atomically
from mario_ppo.base.settings import Values
from mario_ppo.base.terminal import pip_install
from mario_ppo.base.version import __version__
from mario_ppo.config import Config
from mario_ppo.emulator.interface import PALETTE
from mario_ppo.errors import InputError
from mario_ppo.game.actions import ACTION_SETS, button_names
from mario_ppo.game.observations import SHADES
from mario_ppo.game.retina import retina
from mario_ppo.learning.networks.actor_critic import ActorCritic, ValuedOutput
from mario_ppo.learning.networks.distributions import Categorical
from mario_ppo.learning.networks.policy import Policy

_PREPROCESSING = (
    "After each step of frame_skip frames, replace each RGB colour of the 240x256 screen by its entry in shades, "
    "cut crop_top and crop_bottom lines, and resize to height x width (area: the rounded mean of each square; "
    "bilinear: as OpenCV does). If there is a `retina`, sample in place of resizing: its centre is the mean place of "
    "the uncut pixels of its colours, or else its `centre`, as x, y on the screen; each pixel is the mean of the four "
    "shades at its offsets from there, with 0 outside the uncut lines. Means round half up. "
    "With max_pool, take the larger of the results for the step's last two frames. "
    "frames is uint8: the last `stack` pictures, oldest first; an episode starts with its first picture repeated. "
    "past_actions, if present, is uint8: a one-hot row for each of the last actions, oldest first, zero at first. "
    "The outputs are log-probabilities in the order of `actions`, and the critic's value. "
    "memory, if present, is zero at first and then the last step's next_memory."
)
_MOTION = (
    " Each picture is followed by its motion, sampled in the same way: 255 where a shade differs from the screen of "
    "three frames before, once that is shifted by the scrolling. mario_ppo.emulator.reference.moved computes it. "
    "If the retina's colours are not on the screen, its centre is where they were on that earlier screen."
)
_FROM_RAM = "This policy reads the console's RAM. mario_ppo.gym makes its inputs, given the settings in `observation`."
_OTHER_PREPROCESSING = (
    "A uint8 picture is cropped, made gray unless colour is rgb, resized and stacked, channels first and oldest first. "
    "Anything else is flattened as Gymnasium does, to float32. A continuous action is the mean, in which -1 and 1 "
    "stand for the bounds. memory, if present, is zero at first and then the last step's next_memory."
)


class _Plain(nn.Module):
    def __init__(self, policy: Policy, names: list[str]) -> None:
        super().__init__()
        self.policy, self.names = policy, names

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        observations = dict(zip(self.names, inputs, strict=False))
        output = self.policy.forward(observations, inputs[-1] if self.policy.settings.lstm else None)
        distribution = output.distribution
        choice = distribution.log_probs if isinstance(distribution, Categorical) else distribution.means
        values = [output.values] if isinstance(output, ValuedOutput) else []
        return [choice, *values] + ([] if output.memory is None else [output.memory])


def _metadata(config: Config, shared: Values) -> dict[str, str]:
    if config.other_game.env:
        observation = dataclasses.replace(config.observation, view="plain")
        settings = {"observation": dataclasses.asdict(observation), "frame_skip": config.game.frame_skip}
        settings["env_arg"] = shared["env_arg"]
        about = {"mario_ppo": __version__, "env": config.other_game.env, "preprocessing": _OTHER_PREPROCESSING}
        return about | {name: json.dumps(value) for name, value in settings.items()}
    shades = SHADES[config.observation.colour]
    described = {
        "stages": [shared["levels"]] if config.game.levels else list(map(str, config.game.played_stages)),
        "rom": shared["rom"],
        "frame_skip": config.game.frame_skip,
        "observation": dataclasses.asdict(config.observation),
        "shades": {rgb.tobytes().hex(): [int(channel[i]) for channel in shades] for i, rgb in enumerate(PALETTE)},
        "action_set": config.game.actions,
        "actions": [{"name": button_names(byte), "buttons": byte} for byte in ACTION_SETS[config.game.actions]],
    }
    if config.observation.observe != "pixels":
        del described["shades"]
        about = {"mario_ppo": __version__, "preprocessing": _FROM_RAM}
        return about | {name: json.dumps(value) for name, value in described.items()}
    shows_motion = config.observation.colour == "motion"
    if config.observation.view != "plain" or shows_motion:
        sampling = retina(config.observation)
        colours = [PALETTE[colour].tobytes().hex() for colour in sampling.colours]
        places = {"centre": sampling.centre, "offsets": sampling.offsets.tolist()}
        described["retina"] = {"colour": next(iter(colours), None), "colours": colours, **places}
    as_json = {name: json.dumps(value) for name, value in described.items()}
    return {"mario_ppo": __version__, "preprocessing": _PREPROCESSING + _MOTION * shows_motion} | as_json


def _clear_notes(message: Any) -> None:
    """The exporter leaves stack traces, with this machine's paths, and may put them on any part of the model."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                _clear_notes(part)


def export_onnx(policy: Policy, config: Config, shared: Values, path: Path) -> None:
    """`shared` has the settings that others may see."""
    if not importlib.util.find_spec("onnxscript"):
        raise InputError(f"export needs the onnx extra: run {pip_install('onnx', 'onnxscript')}")
    examples = {name: torch.from_numpy(array) for name, array in config.task.spec.allocate(2).items()}
    metadata, memory = _metadata(config, shared), policy.blank_memory(2)
    inputs = examples | ({} if memory is None else {"memory": memory})
    outputs = ["action" if policy.spec.continuous else "log_probabilities"]
    outputs += ["value"] * isinstance(policy, ActorCritic)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(
            _Plain(policy, list(examples)).eval(),
            (list(inputs.values()),),
            input_names=list(inputs),
            output_names=outputs + ["next_memory"] * (memory is not None),
            dynamic_shapes=([{0: "batch"}] * len(inputs),),
            dynamo=True,
        )
    assert program
    model = program.model_proto
    _clear_notes(model)
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=value)
    write_atomically(path, model.SerializeToString())
