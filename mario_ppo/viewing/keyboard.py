"""The keyboard as a controller."""

from mario_ppo.game.actions import DOWN, LEFT, RIGHT, UP, A, B

KEYS = "Arrows move, Z or Space jumps, X or Shift runs, R starts again, and Esc stops."
HAND_OVER_KEY, RESTART_KEY = "tab", "r"

_BUTTONS = {"left": LEFT, "right": RIGHT, "up": UP, "down": DOWN, "z": A, "space": A, "x": B, "left shift": B}


class Keyboard:
    def __init__(self) -> None:
        self._held: set[str] = set()
        self._struck: set[str] = set()
        """Keys that have gone down since they were last asked for, so that a tap between two frames counts."""

    def on_key(self, name: str, is_down: bool) -> None:
        if is_down:
            self._held.add(name)
            self._struck.add(name)
        else:
            self._held.discard(name)

    @property
    def has_new_buttons(self) -> bool:
        return not self._struck.isdisjoint(_BUTTONS)

    def take_buttons(self) -> int:
        """The controller byte for the next frame."""
        buttons = sum({_BUTTONS.get(name, 0) for name in self._held | self._struck})
        self._struck -= _BUTTONS.keys()
        return buttons

    def take_stroke(self, name: str) -> bool:
        """Whether this key has gone down since the last time that this was asked."""
        was_struck = name in self._struck
        self._struck.discard(name)
        return was_struck
