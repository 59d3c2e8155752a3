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


class Showing(gymnasium.Env):
    """Always shows `value`."""

    action_space = spaces.Discrete(2)

    def __init__(self, space, value):
        self.observation_space, self.value = space, value

    def reset(self, *, seed=None, options=None):
        return self.value, {}


class Unstartable(Mixed):
    def reset(self, *, seed=None, options=None):
        raise OSError("no level file")


class Doors(gymnasium.Env):
    """A map with a layer of 0s and 1s for each door. Pays 1 for naming the door that is marked."""

    observation_space, action_space = spaces.Box(0, 1, (9, 9, 3), np.uint8), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.door = self.np_random.integers(3)
        self.map = np.tile(np.eye(3, dtype=np.uint8)[self.door], (9, 9, 1))
        return self.map.copy(), {}

    def step(self, action):
        return self.map, float(action == self.door), True, False, {}


class Dial(gymnasium.Env):
    """Pays the number that it is given, which may be as large as `limit`."""

    observation_space = spaces.Discrete(1)

    def __init__(self, dtype="float32", limit=None):
        limit = limit or np.finfo(dtype).max
        self.action_space = spaces.Box(-limit, limit, (1,), dtype)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action[0]), True, False, {}


class Jumble(Dial):
    """Has every kind of space that release 1 read by its dtype alone."""

    observation_space = spaces.Dict(
        codes=spaces.Box(0, 5, (9, 9, 3), np.uint8),
        floats=spaces.Box(0, 1, (32, 32)),
        moments=spaces.Box(0, 255, (3, 16, 16), np.uint8),
        pair=spaces.Tuple([spaces.Box(0, 255, (8, 8), np.uint8), spaces.Discrete(2)]),
        stacked=spaces.Box(0, 255, (2, 8, 8, 1), np.uint8),
    )

    def __init__(self):
        super().__init__(limit=1e10)

    def reset(self, *, seed=None, options=None):
        return self.seen(), {}

    def step(self, action):
        return self.seen(), *super().step(action)[1:]

    def seen(self):
        def ramp(box):
            return (np.linspace(0, 1, box.low.size).reshape(box.shape) ** 2 * box.high).astype(box.dtype)

        parts = self.observation_space.items()
        return {name: (ramp(part[0]), 1) if name == "pair" else ramp(part) for name, part in parts}


for game in Mixed, Bounded, Buttons, Words, Unstartable, Doors, Dial, Jumble:
    gymnasium.register(f"{game.__name__}-v0", game)
