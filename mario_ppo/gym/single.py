"""One console as a Gymnasium environment: a vector environment of one, without the batch dimension."""

from typing import Any

import gymnasium

from mario_ppo.errors import InputError
from mario_ppo.gym.vector import Info, MarioVectorEnv, State, row_of


class MarioGymEnv(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        if misplaced := settings.keys() & {"num_envs", "autoreset_mode"}:
            raise InputError(f"{min(misplaced)} is for a vector environment: give it to gymnasium.make_vec")
        self._batch = MarioVectorEnv(1, render_mode, autoreset_mode="Disabled", **settings)
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": self._batch.metadata["render_fps"]}
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """With `options={"stages": ["4-2"]}`, this episode is in one of those stages."""
        super().reset(seed=seed)
        observation, info = self._batch.reset(seed=int(self.np_random.integers(2**63)), options=options)
        return row_of(observation, 0), _first_info(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, rewards, terminated, truncated, info = self._batch.step([action])
        return row_of(observation, 0), float(rewards[0]), bool(terminated[0]), bool(truncated[0]), _first_info(info)

    def render(self) -> Any:
        return self._batch.screen(0) if self.render_mode else None

    def get_state(self) -> State:
        """This moment of the episode, for `set_state` to return to."""
        return self._batch.get_state()

    def set_state(self, state: State) -> tuple[Any, Info]:
        """Return to a moment from `get_state`, and give its observation and info."""
        observation, info = self._batch.set_state(state)
        return row_of(observation, 0), _first_info(info)


def _first_info(info: Info) -> Info:
    return {name: values.item(0) for name, values in info.items() if not name.startswith("_")}
