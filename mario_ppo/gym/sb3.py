"""The vector environment in the form that Stable-Baselines3 takes. This needs the `bench` extra."""

from typing import Any

from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from mario_ppo.gym.vector import Info, MarioVectorEnv


class _Consoles(VecEnv):
    """The consoles are one object, so they share every attribute."""

    def __init__(self, envs: MarioVectorEnv) -> None:
        self._envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        observations, info = self._envs.reset(seed=self._seeds, options=self._options[0])
        self.reset_infos = [_info_of(info, console) for console in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        ended = terminated | truncated
        infos = [_info_of(info["final_info"] if ended[each] else info, each) for each in range(self.num_envs)]
        for console in ended.nonzero()[0]:
            infos[console]["terminal_observation"] = info["final_obs"][console]
            infos[console]["TimeLimit.truncated"] = bool(truncated[console])
            infos[console]["is_success"] = infos[console]["cleared"]
        return observations, rewards, ended, infos

    def get_images(self) -> Any:
        return self._envs.render()

    def close(self) -> None:
        self._envs.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self._envs, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **named: Any) -> list[Any]:
        return [getattr(self._envs, method_name)(*arguments, **named)] * len(list(self._get_indices(indices)))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _info_of(info: Info, console: int) -> Info:
    return {name: values.item(console) for name, values in info.items() if not name.startswith(("_", "final_"))}


def make_vec_env(num_envs: int = 1, **settings: Any) -> VecEnv:
    """It takes what `gymnasium.make_vec` takes, and logs each episode's reward, length and success."""
    return VecMonitor(_Consoles(MarioVectorEnv(num_envs, autoreset_mode="SameStep", **settings)))
