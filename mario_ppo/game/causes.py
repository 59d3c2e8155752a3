"""Why an episode ended, and how much of the level it covered. Both are read from the game itself."""

import collections
from collections.abc import Iterable

from mario_ppo.emulator.interface import Bytes
from mario_ppo.game import memory
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.lengths import lengths_of

ENEMY_NAMES = {
    **dict.fromkeys((0x00, 0x01, 0x03, 0x04), "koopa"),
    0x02: "buzzy-beetle",
    0x05: "hammer-bro",
    0x06: "goomba",
    0x07: "blooper",
    **dict.fromkeys((0x08, 0x33), "bullet-bill"),
    **dict.fromkeys((0x09, 0x0E, 0x0F, 0x10), "paratroopa"),
    **dict.fromkeys((0x0A, 0x0B, 0x14), "cheep-cheep"),
    0x0C: "podoboo",
    0x0D: "piranha-plant",
    0x11: "lakitu",
    0x12: "spiny",
    0x15: "bowser-flame",
    **dict.fromkeys(range(0x1B, 0x20), "firebar"),
    0x2D: "bowser",
}
"""By the number that the game gives each kind."""


def cause_of(ram: Bytes, outcome: Outcome, stalled: bool) -> str | None:
    """From a console's RAM at the episode's last frame. `stalled` says that it was cut short for making no progress.

    A clear has no cause, nor has an episode that was cut short while Mario was getting on.
    """
    if outcome != Outcome.DIED:
        return {Outcome.LEFT_STAGE: "warp", Outcome.UNFINISHED: "stall" if stalled else None}.get(outcome)
    if ram[memory.CLOCK_RAN_OUT]:
        return "time"
    if ram[memory.PLAYER_STATE] == memory.DYING:
        return _killer(ram)
    return "pit" if ram[memory.Y_PAGE] > 1 else "stall"  # the game itself has hung


def _killer(ram: Bytes) -> str:
    """The game marks the enemy or the hammer that touches Mario. Only a firebar hurts him without a mark."""
    names = []
    for slot in range(memory.ENEMY_SLOTS):
        name, state = ENEMY_NAMES.get(int(ram[memory.ENEMY_KIND + slot])), ram[memory.ENEMY_STATE + slot]
        if name and ram[memory.ENEMY_PRESENT + slot] and not state & memory.DEFEATED:
            if ram[memory.ENEMY_TOUCHES + slot] & 1 and name != "firebar":
                return "shell" if name in ("koopa", "buzzy-beetle") and state & memory.KICKED else name
            names.append(name)
    for slot in range(memory.MISSILE_SLOTS):
        if ram[memory.MISSILE_STATE + slot] & memory.IS_HAMMER and ram[memory.MISSILE_TOUCHES + slot]:
            return "hammer"
    return "firebar" if "firebar" in names else "unknown"


def commonest_causes(causes: Iterable[str | None]) -> str:
    """Such as `pit 12, goomba 3`."""
    return ", ".join(f"{cause} {count}" for cause, count in collections.Counter(filter(None, causes)).most_common(3))


def share_reached(cartridge: bytes, first_area: int, furthest: int, outcome: Outcome) -> float:
    """`first_area` is `Facts.area` where the level begins, and `furthest` is the greatest x that Mario had there.

    Bonus rooms add nothing. Only a clear gives 1.
    """
    return 1.0 if outcome == Outcome.CLEARED else min(furthest / lengths_of(cartridge, first_area).to_goal, 0.99)
