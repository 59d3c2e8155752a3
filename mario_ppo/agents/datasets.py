"""Play in a Gymnasium environment, written as a Minari dataset. This needs the `minari` extra."""

import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import minari
import numpy as np
from minari.data_collector.episode_buffer import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from mario_ppo.agents.environments import Env
from mario_ppo.base.files import PARTIAL_PREFIX
from mario_ppo.base.version import __version__
from mario_ppo.game.stages import Stage


def played_episode(env: Env, act: Callable[[Any], int | None], seed: int, stage: Stage) -> EpisodeBuffer:
    """Resetting with its seed and options, and playing its actions, gives it again. `act` gives None to stop early."""
    options = {"levels" if stage.level else "stages": str(stage)}
    observation, info = env.reset(seed=seed, options=options)
    observations, infos, actions, rewards, terminated, truncated = [observation], [info], [], [], False, False
    while not (terminated or truncated) and (action := act(observation)) is not None:
        observation, reward, terminated, truncated, info = env.step(action)
        observations.append(observation)
        infos.append(info)
        actions.append(action)
        rewards.append(reward)
    going_on = [False] * (len(actions) - 1)
    endings = [*going_on, terminated], [*going_on, not terminated]
    return EpisodeBuffer(None, seed, options, _by_key(observations), actions, rewards, *endings, _by_key(infos))


def _by_key(values: list[Any]) -> Any:
    if isinstance(values[0], dict):
        return {name: _by_key([each[name] for each in values]) for name in values[0]}
    return values if isinstance(values[0], str) else np.array(values)


def write_dataset(folder: Path, env: Env, episodes: Iterable[EpisodeBuffer], player: str) -> tuple[int, int]:
    """Gives how many episodes and steps it has. `folder` gets the dataset only when it is whole."""
    name = re.sub(r"[^\w-]", "_", folder.resolve().name)
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=folder.resolve()) as partial:  # Minari needs it whole
        data = Path(partial, "data")
        storage = MinariStorage.new(data, env.observation_space, env.action_space, env.spec, jpeg_encoding=False)
        storage.update_metadata(
            {
                "dataset_id": name if re.fullmatch(r".+-v[0-9]+", name) else f"{name}-v0",
                "algorithm_name": player,
                "minari_version": minari.__version__,
                "requirements": [f"mario-ppo>={__version__}"],
            }
        )
        storage.update_episodes(episodes)
        totals = int(storage.total_episodes), int(storage.total_steps)
        data.rename(folder / "data")
    return totals
