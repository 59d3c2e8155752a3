"""Word on standard error that a long replay is getting on."""

import time
from collections.abc import Callable

from mario_ppo.base.terminal import tell
from mario_ppo.game.replay import Replay

FIRST_SECONDS, LATER_SECONDS = 2.0, 5.0


def progress_teller(replay: Replay) -> Callable[[int], None]:
    """Gives a function for `play_replay`'s `on_step`. A replay that ends soon prints nothing."""
    due = time.monotonic() + FIRST_SECONDS

    def on_step(steps: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LATER_SECONDS
            tell(f"Replaying: step {steps:,} of {len(replay.buttons):,}")

    return on_step
