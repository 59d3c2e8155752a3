"""Runs both backends side by side. The tests use a part of it, and scripts/check-parity all."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from mario_ppo.base.machine import usable_cores
from mario_ppo.game.actions import ACTION_SETS, RIGHT, A, B
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.replay import read_replay
from mario_ppo.game.stages import ALL_STAGES, parse_stages

REPLAYS = Path(__file__).parent / "data" / "replays"
EXPECTED = json.loads((REPLAYS / "expected.json").read_text())
ONLY = np.array([0])


def compare(stage, frames):
    """Play the frames on both backends, starting again after each ending. Gives their number."""
    both = native, reference = Consoles("native", 1), Consoles("nes-py", 1)
    outcome = None
    for frame, buttons in enumerate(frames):
        if outcome != 0:
            for consoles in both:
                consoles.start(0, stage)
        outcome, expected = (consoles.advance(ONLY, np.array([buttons], np.uint8))[0][0] for consoles in both)
        where = f"{stage}, frame {frame}"
        assert outcome == expected, f"outcomes differ at {where}"
        assert np.array_equal(native.emulator.ram, reference.emulator.ram), f"RAM differs at {where}"
        assert np.array_equal(native.emulator.screen(0), reference.emulator.screen(0)), f"pictures differ at {where}"
    return len(frames)


def replay_frames(name):
    replay = read_replay(REPLAYS / f"{name}.json")
    return replay.stage, np.repeat(list(replay.buttons), replay.frame_skip)


def random_frames(stage, count):
    """Mostly running and jumping, so that the play gets somewhere."""
    random = np.random.default_rng(stage[:2])
    choices = [*ACTION_SETS["complex"], *[RIGHT | B, RIGHT | A | B] * 8]
    return stage, np.repeat(random.choice(choices, count), random.integers(1, 24, count))[:count]


if __name__ == "__main__":
    length = int(sys.argv[1]) if len(sys.argv) > 1 else 1500
    cases = [*map(replay_frames, EXPECTED), *(random_frames(stage, length) for stage in ALL_STAGES)]
    cases += [random_frames(stage, length) for stage in parse_stages("all", "lost-levels")]
    with ProcessPoolExecutor(usable_cores()) as pool:
        total = sum(result.result() for result in [pool.submit(compare, *case) for case in cases])
    print(f"RAM and picture agree on all {total:,} frames: {len(EXPECTED)} replays, and random play in 48 stages")
