"""Fitting a run to this machine: its device, memory, threads and workers."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from mario_ppo.base.batch import Arrays
from mario_ppo.base.machine import usable_cores, usable_memory
from mario_ppo.config import Config
from mario_ppo.emulator import resolve_backend
from mario_ppo.emulator.roms import rom_path
from mario_ppo.errors import InputError
from mario_ppo.learning.off_policy.buffer import entry_bytes
from mario_ppo.viewing.outlets import check_window

if TYPE_CHECKING:
    from mario_ppo.learning.networks.policy import Policy

_CONSOLE_BYTES = {"native": 100_000, "nes-py": 700_000}
_PROCESSES_BYTES = 10**9  # about what the learner, the workers and the evaluator take beside a replay buffer


def fitted_to_machine(config: Config) -> Config:
    """Resolve the workers and the backend. They stay "auto" on disk, to fit whichever machine resumes the run."""
    consoles = config.rollout.consoles
    cores = usable_cores(config.run.max_cores)
    if config.rollout.overlap and isinstance(config.run.threads, int):  # the update keeps its own cores busy meanwhile
        cores = max(cores - config.run.threads, 1)
    workers = consoles if config.task.spec.one_per_process else min(cores, consoles)
    backend = {} if config.other_game.env else {"backend": resolve_backend(config.run.backend)}
    needs_workers = config.run.workers == "auto" and config.network.algorithm != "a3c"
    return config.updated(backend | ({"workers": workers} if needs_workers else {}))


def check_machine(config: Config) -> None:
    _check_memory(config, usable_memory(), "this machine")
    if config.network.is_off_policy:
        _check_buffer(config, usable_memory())
    if config.run.device.startswith("cuda:") and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        raise InputError("under torchrun each rank takes a GPU of its own: give --device cuda")
    if not config.other_game.env:
        rom_path()
    if config.run.render:
        check_window()


def policy_on_device(config: Config, weights: Arrays | None, source: Path | None) -> tuple[Config, "Policy"]:
    # Imported only now, so that a mistake in the input is reported before torch has taken its seconds.
    from mario_ppo.agents.model import policy_with
    from mario_ppo.learning.device import device_memory, resolve_device, set_up_torch
    from mario_ppo.learning.networks.actor_critic import make_policy
    from mario_ppo.learning.networks.resnet import ResNet

    device = resolve_device(config.run.device)
    if memory := device_memory(device):
        _check_memory(config, memory, "the GPU")
    if (threads := config.run.threads) == "auto":
        cores = usable_cores(config.run.max_cores) if device.type == "cpu" else 1
        threads = min(max(cores // 2, 1) if config.rollout.overlap else cores, 8)  # small networks use no more
    elif threads > usable_cores():
        logging.getLogger(__name__).warning("%s threads exceed this machine's cores; --threads auto fits it", threads)
    set_up_torch(int(threads), may_round=config.ppo.bfloat16)
    if weights is not None and source:
        policy = policy_with(weights, config, source)
    else:
        policy = make_policy(config.task.spec, config.network, config.run.seed)
        for module in policy.modules():
            if config.network.pretrained and isinstance(module, ResNet):
                module.load_imagenet_weights()
    return config.updated({"threads": threads}), policy.to(device)


def _check_memory(config: Config, have: int, place: str) -> None:
    rollout = config.rollout
    step_bytes = config.task.spec.observation_bytes + 64
    console_bytes = 0 if config.other_game.env else _CONSOLE_BYTES[resolve_backend(config.run.backend)]
    need = rollout.steps_per_update * step_bytes * (2 if rollout.overlap else 1)
    need += rollout.consoles * (console_bytes + 2 * step_bytes)
    need *= config.a3c.actor_learners if config.network.algorithm == "a3c" else 1
    if need > have:
        raise InputError(
            f"the rollout needs {need / 1e9:,.1f} GB and {place} has {have / 1e9:,.1f} GB: "
            "lower consoles or rollout_steps"
        )


def _check_buffer(config: Config, have: int) -> None:
    spec, rollout = config.task.spec, config.rollout
    capacity = config.off_policy.capacity(spec)
    need, room = capacity * entry_bytes(spec), max(have - _PROCESSES_BYTES, 0)
    if need > room:
        raise InputError(
            f"the replay buffer needs {need / 1e9:,.1f} GB and this machine has {room / 1e9:,.1f} GB for it: "
            f"lower buffer_size to {room // entry_bytes(spec):,} or less"
        )
    if capacity < (least := 2 * rollout.steps_per_update + rollout.consoles):  # if every step were cut short
        raise InputError(f"a buffer of {capacity:,} cannot hold one rollout: raise buffer_size to {least:,} or more")
