"""Where episodes begin. A start chooser picks each `Start`, and says which `Opening` leads there."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

from mario_ppo.base import randomness
from mario_ppo.base.batch import Arrays
from mario_ppo.emulator.roms import cartridge
from mario_ppo.game import memory
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import Stage
from mario_ppo.game.state import State

Arrival = Literal["small", "big", "fire", "midway"]
"""How Mario comes into the stage. After a death past its midway point he starts again there, small."""

Origin = Literal["stage", "midway", "route", "retry"]

# Every game begins small, and so does every life after a death.
_ARRIVALS: tuple[Arrival, ...] = ("small", "small", "small", "midway", "midway", "big", "big", "fire")


@dataclass(frozen=True)
class Entrance:
    """What a real game brings into a stage. The default is the one state in which gym-super-mario-bros starts it."""

    random_state: bytes = b""
    """A value for each address of `memory.RANDOM_STATE`, or none to leave them as they are."""

    arrival: Arrival = "small"
    hidden_life: bool = True
    """Whether a world's first stage has its hidden extra-life block. In a real game, earlier coins must earn it."""

    unaided: bool = False
    """Whether the policy has the controller from the screen before the life on, and also during cutscenes."""


USUAL = Entrance()


def shuffled(frame_rule: int, *stream: int | str) -> Entrance:
    """The stage as if entered at any moment of a game."""
    draws = randomness.uniform(randomness.key(*stream, "random state"), range(len(memory.RANDOM_STATE)))
    limits = (frame_rule if address == memory.INTERVAL_TIMER else 256 for address in memory.RANDOM_STATE)
    return Entrance(bytes(int(draw * limit) for draw, limit in zip(draws, limits, strict=True)))


def varied(frame_rule: int, *stream: int | str) -> Entrance:
    """Shuffled, and with any arrival."""
    arrival = _ARRIVALS[int(randomness.draw(*stream, "arrival") * len(_ARRIVALS))]
    hidden_life = randomness.draw(*stream, "hidden life") < 0.5
    return Entrance(shuffled(frame_rule, *stream).random_state, arrival, hidden_life)


class Stream(NamedTuple):
    """The source of one console's random numbers."""

    seed: int
    slot: int

    def of(self, purpose: str, episode: int) -> tuple[int | str, ...]:
        return self.seed, purpose, self.slot, episode


@dataclass(frozen=True)
class Start:
    """With the seed, this fixes the buttons of every frame, and so a console's whole state. Checkpoints store it."""

    number: int
    """How many episodes its console had begun before."""

    stage: Stage
    idle_frames: int
    actions: bytes = b""
    """Those that have been played already."""


class Scene(NamedTuple):
    """A place in the middle of a stage."""

    snapshot: bytes
    views: list[Arrays]
    held_buttons: int


@dataclass(frozen=True)
class Forced:
    """An action that is played in place of the policy's own, from one step of the episode up to another."""

    action: int = 0
    first_step: int = 0
    end_step: int = 0


NOTHING_FORCED = Forced()


@dataclass(frozen=True)
class Opening:
    """How a console gets to the first step of an episode, and the terms on which it then plays."""

    entrance: Entrance = USUAL
    idle_frames: int = 0
    buttons: bytes = b""
    """Those of each frame that is played after the idle ones."""

    scene: Scene | None = None
    """If given, the console goes there at once, and takes only the entrance's random state."""

    origin: Origin = "stage"
    stickiness: float = 1
    """A multiple of the `sticky` setting."""

    goal: int = 0
    """Cut the episode short once `State.furthest` has reached this. 0 never does."""

    forced: Forced = NOTHING_FORCED
    may_go_back: bool = False


@dataclass(frozen=True)
class Orders:
    """What the curriculum tells the consoles."""

    stage_weights: tuple[float, ...] = ()
    """How often each of the run's stages is played. If there are none, all are played equally."""


class StartChooser(Protocol):
    def opening(self, start: Start, stream: Stream) -> Opening: ...

    def after(self, state: State, console: int, fresh: Start) -> Start:
        """What follows the episode that has just ended. A start with that episode's number goes back in it."""
        return fresh

    def direct(self, orders: Orders) -> None:
        return None


@dataclass(frozen=True)
class StageStarts(StartChooser):
    """At the start of the stage: as gym-super-mario-bros has it or, by `varied_starts`, as in a real game."""

    game: GameSettings
    is_shuffled: bool = False
    goal: int = 0

    def opening(self, start: Start, stream: Stream) -> Opening:
        names, entrance = stream.of("entrance", start.number), USUAL
        frame_rule = self.game.frame_rule or cartridge(start.stage.rom).frame_rule
        if self.game.varied_starts and randomness.draw(*names) < self.game.varied_starts:
            entrance = varied(frame_rule, *names)
            if randomness.draw(*names, "unaided") < self.game.unaided_starts:
                return Opening(replace(entrance, unaided=True), goal=self.goal)
        elif self.is_shuffled:
            entrance = shuffled(frame_rule, *names)
        return Opening(entrance, start.idle_frames, goal=self.goal)


@dataclass(frozen=True)
class HeadStarts(StartChooser):
    """Where another policy has left off. Episodes take these openings in turn."""

    openings: tuple[Opening, ...]

    def opening(self, start: Start, stream: Stream) -> Opening:
        return self.openings[(stream.slot + start.number) % len(self.openings)]
