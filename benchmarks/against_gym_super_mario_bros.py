"""What a user of PyTorch's Mario tutorial gains: python -m benchmarks.against_gym_super_mario_bros

Each row plays 1-1 on one core with the tutorial's two actions, chosen at random, and makes the tutorial's
observation: every fourth frame, gray, 84 x 84, in stacks of four. Learning is left out. The time is CPU time.
Then `make_vec` steps many consoles in this process and with a worker for each core, by the wall clock.
"""

import collections
import statistics
import time

import cv2
import gymnasium
import numpy as np

import mario_ppo.gym
from mario_ppo.base.machine import usable_cores
from mario_ppo.game.actions import RIGHT, A
from tests.gym.their_game import their_game

ROUNDS, SECONDS = 7, 1.5  # the rows take turns, so that a busy spell slows them all
CONSOLES = 64
ENV_ID = "mario_ppo.gym:MarioPPO-v0"
BUTTONS = RIGHT, RIGHT | A


def tutorial_step(env):
    """The tutorial's wrappers, done with OpenCV. Gives a function that plays a step, and says if it ended."""
    stack = collections.deque(maxlen=4)

    def step(action):
        for _ in range(4):
            screen, _, ended, *_ = env.step(BUTTONS[action])
            if ended:
                break
        stack.append(cv2.resize(cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY), (84, 84), interpolation=cv2.INTER_AREA))
        np.stack(stack)
        return ended

    return step


def steps_per_second(env, step):
    random = np.random.default_rng(0)
    env.reset()
    started = time.process_time()
    steps = 0
    while (seconds := time.process_time() - started) < SECONDS:
        steps += 1
        if step(int(random.integers(2))):
            env.reset()
    return steps / seconds


def vector_steps_per_second(workers):
    envs, random = gymnasium.make_vec(ENV_ID, CONSOLES, workers=workers), np.random.default_rng(0)
    envs.reset(seed=0)
    started, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < SECONDS:
        envs.step(random.integers(envs.single_action_space.n, size=CONSOLES))
        steps += CONSOLES
    envs.close()
    return steps / seconds


if __name__ == "__main__":
    cv2.setNumThreads(1)
    theirs, stand_in = their_game(1, 1), mario_ppo.gym.make("SuperMarioBros-1-1-v0")
    direct = gymnasium.make(ENV_ID, preset="classic", actions=BUTTONS)
    rows = {
        "gym-super-mario-bros": (theirs, tutorial_step(theirs)),
        "with the import changed": (stand_in, tutorial_step(stand_in)),
        "without the wrappers": (direct, lambda action: direct.step(action)[2]),
    }
    rounds = [{name: steps_per_second(*row) for name, row in rows.items()} for _ in range(ROUNDS)]
    rates = {name: statistics.median(each[name] for each in rounds) for name in rows}
    for name, rate in rates.items():
        print(f"{name:24} {rate:6,.0f} steps/s {rate / rates['gym-super-mario-bros']:5.1f}x")
    rounds = [[vector_steps_per_second(workers) for workers in (0, usable_cores())] for _ in range(ROUNDS)]
    for workers, rate in zip((0, usable_cores()), np.median(rounds, axis=0), strict=True):
        print(f"make_vec, workers={workers:<6} {rate:6,.0f} steps/s")
