"""Episodes that keep where Mario went and what was pressed, for a map or a film of them."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from mario_ppo.base.batch import Array, Arrays, Episode, Spec, Step
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.game.environment import MarioEnv, MarioEpisode, MarioTask
from mario_ppo.game.memory import Facts, Flags
from mario_ppo.game.replay import Replay


@dataclass(frozen=True, eq=False)
class Trace:
    path: Array
    """A row of area, x and y for the start, and for the end of each step."""

    replay: Replay


@dataclass(frozen=True, kw_only=True)
class TracedEpisode(MarioEpisode):
    trace: Trace


@dataclass(frozen=True)
class Traced:
    """The same task, with one episode in each slot. Each is a `TracedEpisode`."""

    task: MarioTask

    @property
    def spec(self) -> Spec:
        return self.task.spec

    def make(self, slots: range, seed: int, *views: Arrays) -> Any:
        return _Tracer(self.task.make(slots, seed, *views), slots)


class _Tracer:
    def __init__(self, env: MarioEnv, slots: range) -> None:
        self._env, self._slots = env, slots
        self._pressed = [bytearray() for _ in slots]
        self._places: list[Array] = []  # for each step, a row for each console
        env.restarts_itself = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def load(self, states: None = None) -> None:
        self._env.load()
        self._env.consoles.listeners.append(self._note_buttons)
        self._note_places()

    def step(self, actions: Array, active: Flags | None = None) -> Step:
        step = self._env.step(actions, active)
        self._note_places()
        return dataclasses.replace(step, episodes=list(map(self._with_trace, step.episodes)))

    def _note_buttons(self, consoles: Indices, pressed: Bytes) -> None:
        for console, buttons in zip(consoles.tolist(), pressed.tolist(), strict=True):
            self._pressed[console].append(buttons)

    def _note_places(self) -> None:
        facts = Facts(self._env.state.facts)
        self._places.append(np.stack([facts.area, facts.x, facts.y], axis=1, dtype=np.int32))

    def _with_trace(self, episode: Episode) -> TracedEpisode:
        console = self._slots.index(episode.slot)
        stage, opening = self._env.state.start[console].stage, self._env.state.opening[console]
        buttons = bytes(opening.idle_frames) + opening.buttons + self._pressed[console]
        replay = Replay(stage, 1, buttons, opening.entrance.random_state)
        return TracedEpisode(**vars(episode), trace=Trace(np.array([each[console] for each in self._places]), replay))
