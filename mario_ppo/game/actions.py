"""Controller bytes, and the sets of them that a policy chooses from."""

from collections.abc import Sequence
from typing import Literal

from mario_ppo.errors import InputError

A, B, SELECT, START, UP, DOWN, LEFT, RIGHT = (1 << bit for bit in range(8))

ActionSet = Literal["right", "simple", "complex", "full"]

_RIGHT = (0, RIGHT, RIGHT | A, RIGHT | B, RIGHT | A | B)
_SIMPLE = (*_RIGHT, A, LEFT)

# A checkpoint's outputs are positions in one of these, so they can never be reordered.
ACTION_SETS: dict[ActionSet, tuple[int, ...]] = {
    "right": _RIGHT,
    "simple": _SIMPLE,
    "complex": (*_SIMPLE, LEFT | A, LEFT | B, LEFT | A | B, DOWN, UP),
    "full": (0, RIGHT | B, RIGHT | A | B, A, LEFT, LEFT | A, DOWN),  # the fewest that finish every stage
}

_NAMES = {RIGHT: "right", LEFT: "left", DOWN: "down", UP: "up", START: "start", SELECT: "select", A: "A", B: "B"}


def button_names(buttons: int) -> str:
    return "+".join(name for bit, name in _NAMES.items() if buttons & bit) or "none"


def nearest_action(action_buttons: Sequence[int], frames: bytes) -> int:
    """The action whose buttons differ least from those that were pressed on these frames."""
    misses = [sum((pressed ^ buttons).bit_count() for pressed in frames) for buttons in action_buttons]
    return misses.index(min(misses))


def parse_actions(actions: object) -> tuple[int, ...]:
    """The controller bytes of a list such as `[["right"], ["right", "A"]]`. An action may also be a byte already."""
    if not isinstance(actions, Sequence) or not 1 <= len(actions) <= 256:
        raise InputError(
            f"actions cannot be {repr(actions)[:40]}: give {', '.join(ACTION_SETS)}, or a list of 1 to 256 actions"
        )
    return tuple(map(_controller_byte, actions))


def _controller_byte(action: object) -> int:
    bits = {name: bit for bit, name in _NAMES.items()} | {"NOOP": 0}
    if isinstance(action, int) and 0 <= action <= 255:
        return action
    if isinstance(action, list | tuple) and all(str(name) in bits for name in action):
        return sum({bits[name] for name in action})
    raise InputError(f"{repr(action)[:40]} is not an action: give a list of buttons from {', '.join(bits)}")
