"""Small Gymnasium environments, registered by importing this module."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Mixed(gymnasium.Env):
    """Shows its step count in a picture and a number, and pays the first number of the action."""

    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (20, 30, 3), np.uint8),
        more=spaces.Dict(count=spaces.Discrete(9), size=spaces.Box(0, 9)),
    )
    action_space = spaces.Box(np.float32([10, -np.inf]), np.float32([30, np.inf]))

    def __init__(self, length=3, ends=False):
        self.length, self.ends = length, ends

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.seen(), {}

    def step(self, action):
        self.count += 1
        over = self.count == self.length
        return self.seen(), float(action[0]), over and self.ends, over and not self.ends, {}

    def seen(self):
        more = {"count": self.count, "size": np.float32([self.count])}
        return {"picture": np.full((20, 30, 3), 10 * self.count, np.uint8), "more": more}


class Bounded(Mixed):
    action_space = spaces.Box(-1, 1, (2,))


class Buttons(Mixed):
    action_space = spaces.MultiBinary(3)


class Words(Mixed):
    observation_space = spaces.Text(5)


for game in Mixed, Bounded, Buttons, Words:
    gymnasium.register(f"{game.__name__}-v0", game)
