"""Playing a stage with the keyboard or a gamepad, perhaps in turns with an agent or against its ghost."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from mario_ppo.base.batch import Arrays
from mario_ppo.emulator.roms import cartridge
from mario_ppo.game.actions import DOWN, LEFT, RIGHT, UP, A, B, nearest_action
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stepper import Stepper
from mario_ppo.viewing.filming import Decoration, Filming, ending, plain
from mario_ppo.viewing.outlets import Outlet

KEYS = "Arrows move, Z or Space jumps, X or Shift runs, R starts again, and Esc stops. A gamepad works too."
HAND_OVER_KEY, RESTART_KEY = "tab", "r"

_ARROWS = {"left": LEFT, "right": RIGHT, "up": UP, "down": DOWN}
_BUTTONS = {
    **{device + way: button for device in ("", "pad ", "stick ") for way, button in _ARROWS.items()},
    **dict.fromkeys(("z", "space", "pad a"), A),
    **dict.fromkeys(("x", "left shift", "pad x", "pad b"), B),
}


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


Partner = Callable[[Arrays], int]
"""An agent during one attempt: it is given every step's observations, and gives its action."""

_ONLY = np.array([0])


@dataclass
class Attempt:
    buttons: bytearray = field(default_factory=bytearray)
    """Those of each frame."""

    outcome: Outcome = Outcome.UNFINISHED
    furthest_x: int = 0


class HandPlay:
    """Attempts at the task's stage. `outlet` lets key events in, and `on_status` is told who plays."""

    def __init__(
        self,
        task: MarioTask,
        keyboard: Keyboard,
        outlet: Outlet,
        on_status: Callable[[str], None],
        new_agent: Callable[[], Partner] | None = None,
        decoration: Decoration = plain,
    ) -> None:
        self.attempts: list[Attempt] = []
        self._task, self._keyboard, self._new_agent = task, keyboard, new_agent
        self._outlet, self._on_status, self._decoration = outlet, on_status, decoration
        self._consoles, self._seen = Consoles(task.backend, 1), task.spec.allocate(1)
        self._stepper = Stepper(self._consoles, task.views, [self._seen])
        self._consoles.listeners.append(lambda _, pressed: self._after_frame(int(pressed[0])))
        self._step_buttons = np.zeros((task.game.frame_skip, 1), np.uint8)
        self._agent_plays = False

    @property
    def best(self) -> Attempt:
        """The attempt that cleared the stage, or else the one that came furthest."""
        return max(
            self.attempts, key=lambda each: (each.outcome == Outcome.CLEARED, each.furthest_x), default=Attempt()
        )

    def play_until_cleared(self) -> None:
        while self.best.outcome != Outcome.CLEARED:
            self._play_attempt()

    def _play_attempt(self) -> None:
        stage = self._task.game.played_stages[0]
        self._filming = Filming(self._consoles, cartridge(stage.rom).frame_rate, self._outlet, self._decoration)
        self._consoles.start(0, stage)
        self._stepper.begin(0)
        agent = self._new_agent() if self._new_agent else None
        self._wait_for_key()
        self.attempts.append(attempt := Attempt())
        while not attempt.outcome and not self._keyboard.take_stroke(RESTART_KEY):
            self._take_hand_over()
            # The agent looks on while the person plays, so that a recurrent one knows what has happened.
            action = agent(self._seen) if agent else 0
            buttons = self._task.action_buttons[action] if self._agent_plays else self._keyboard.take_buttons()
            self._step_buttons[:] = buttons
            played = action if self._agent_plays else nearest_action(self._task.action_buttons, bytes([buttons]))
            stepped = self._stepper.step(
                _ONLY, self._step_buttons, np.array([played]), self._consoles.facts(_ONLY).watched
            )
            attempt.outcome = Outcome(stepped.outcomes[0])
        for _ in ending(self._consoles):
            self._filming.show_frame()
            if self._keyboard.take_stroke(RESTART_KEY):
                break

    def _wait_for_key(self) -> None:
        self._agent_plays = False
        self._keyboard.take_buttons()  # forgets the last attempt's taps
        while not (self._keyboard.has_new_buttons or self._take_hand_over()):
            self._filming.show_start()
            self._on_status("press a key to start")
        self._keyboard.take_stroke(RESTART_KEY)

    def _take_hand_over(self) -> bool:
        """Swap who plays if the key for that was struck. Gives whether the agent plays now."""
        if self._keyboard.take_stroke(HAND_OVER_KEY) and self._new_agent:
            self._agent_plays = not self._agent_plays
            self._keyboard.take_buttons()  # forgets what was tapped while the agent played
        return self._agent_plays

    def _after_frame(self, pressed: int) -> None:
        attempt, x = self.attempts[-1], int(self._consoles.facts(_ONLY).x[0])
        attempt.buttons.append(pressed)
        attempt.furthest_x = max(attempt.furthest_x, x)
        self._filming.show_frame()
        self._on_status(f"{'the agent plays' if self._agent_plays else 'you play'}, x={x}")
        # An agent holds its buttons for a whole step, but a person may change them on any frame.
        next_frame = len(attempt.buttons) % len(self._step_buttons)
        if next_frame and not self._agent_plays:
            self._step_buttons[next_frame] = self._keyboard.take_buttons()
