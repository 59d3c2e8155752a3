"""Controller bytes, and the sets of them that a policy chooses from."""

from typing import Literal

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
