"""Episodes of Super Mario Bros. for a batch of consoles."""

import bisect
import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array, Arrays, Episode, Spec, Step
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.game import entrances
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.entrances import USUAL, Entrance
from mario_ppo.game.memory import X_PAGE, Facts, Flags, Numbers
from mario_ppo.game.observations import Views, observation_spec, prefix_of
from mario_ppo.game.records import ConsoleState, MarioEpisode, Opening, Orders, SavedPlay
from mario_ppo.game.rewards import Frontier, Played, pay
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import Stage
from mario_ppo.game.stepper import Stepper

# The attributes of a MarioEnv that `save` does not copy: they never change, or are saved in another way.
_NOT_COPIED = frozenset({"observations", "consoles", "stepper", "_facts", "_task", "_slots", "_stages"})


@dataclass(frozen=True)
class MarioTask:
    game: GameSettings
    observation: ObservationSettings
    reward: RewardSettings
    backend: Backend = "auto"
    max_repeats: int = 0
    """Cut an episode short after this many equal actions in a row; 0 never."""

    head_starts: tuple[bytes, ...] = ()
    """If there are any, episodes take them in turn: the buttons of each frame before the policy's first step."""

    head_start_entrances: tuple[Entrance, ...] = ()
    """The entrance that each head start was played from, unless all were the usual one."""

    frozen_picture: bool = False
    """Show the first picture throughout: a control, which a policy that really looks must fail."""

    shuffled: bool = False
    """Start every episode with the game's random state drawn at random."""

    own_actions: tuple[int, ...] = ()
    """If there are any, these controller bytes take the place of the game's set of actions."""

    teachers_views: tuple[ObservationSettings, ...] = ()
    """If there are any, observations also hold these views, and the stage's index. The policy reads neither."""

    @property
    def action_buttons(self) -> tuple[int, ...]:
        return self.own_actions or ACTION_SETS[self.game.actions]

    @property
    def views(self) -> Views:
        return {prefix_of(view, self.observation): view for view in (self.observation, *self.teachers_views)}

    @property
    def spec(self) -> Spec:
        return observation_spec(self.views, len(self.action_buttons), names_stage=bool(self.teachers_views))

    def make(self, slots: range, seed: int, observations: Arrays) -> "MarioEnv":
        return MarioEnv(self, slots, seed, observations)


class MarioEnv:
    def __init__(self, task: MarioTask, slots: range, seed: int, observations: Arrays) -> None:
        count = len(slots)
        self.observations = observations
        self.consoles = Consoles(task.backend, count, task.game.rom)
        self.stepper = Stepper(self.consoles, task.views, observations, task.frozen_picture)
        self.restarts_itself = True
        """If false, a console whose episode has ended stays as it is until `restart` is called."""

        self._task, self._slots, self.seed = task, slots, seed
        self._stages = task.game.played_stages
        self._stage_weights = (1.0,) * len(self._stages)
        self._action_buttons = np.array(task.action_buttons, np.uint8)
        self._frontier = Frontier(count, task.game.frame_skip)
        self._facts = self.stepper.facts
        self._openings: dict[int, Opening] = {}
        self._histories = [bytearray() for _ in slots]
        self._sticky_keys = np.zeros(count, np.uint64)
        self._began_midway = np.zeros(count, bool)
        self._stickiness = np.zeros(count)
        self._held = np.zeros(count, np.uint8)
        self._steps = np.zeros(count, np.int64)
        self._stalled_steps = np.zeros(count, np.int64)
        self._episode_rewards = np.zeros(count)

    def load(self, states: Sequence[ConsoleState] | None = None) -> None:
        for console in range(len(self._slots)):
            self._begin(console, states[console] if states else self._choose_opening(console, 0))
            heartbeat()
        histories = [state.actions for state in states or []]
        for step in range(max(map(len, histories), default=0)):
            consoles = [console for console, history in enumerate(histories) if step < len(history)]
            self._play(np.array(consoles), np.array([histories[console][step] for console in consoles]))
            heartbeat()

    def direct(self, orders: Orders) -> None:
        self._stage_weights = orders.stage_weights or self._stage_weights

    def states(self) -> Sequence[ConsoleState]:
        return [
            ConsoleState(opening.number, opening.stage, opening.idle_frames, bytes(self._histories[console]))
            for console, opening in self._openings.items()
        ]

    def save(self) -> SavedPlay:
        """This needs an emulator that shares its snapshots."""
        snapshots = [self.consoles.emulator.save(console) for console in range(len(self._slots))]
        fields = {name: value for name, value in vars(self).items() if name not in _NOT_COPIED}
        return SavedPlay(snapshots, [array.copy() for array in self._shared_arrays()], copy.deepcopy(fields))

    def restore(self, saved: SavedPlay) -> None:
        vars(self).update(copy.deepcopy(saved.fields))
        for array, values in zip(self._shared_arrays(), saved.shared_arrays, strict=True):
            array[:] = values
        for console, snapshot in enumerate(saved.snapshots):
            self.consoles.restore(console, self._openings[console].stage, snapshot)

    def screen(self, index: int) -> Bytes:
        return self.consoles.emulator.screen(index)

    def close(self) -> None:
        pass

    def opening_buttons(self, console: int) -> bytes:
        """The buttons of each frame that is played before the episode's first step."""
        head_starts = self._task.head_starts
        return head_starts[self._head_start(console)] if head_starts else bytes(self._openings[console].idle_frames)

    def entrance(self, console: int) -> Entrance:
        """How the episode entered its stage. It follows from the seed and the episode's number, so is not stored."""
        task, stream = self._task, (self.seed, "entrance", self._slots[console], self._openings[console].number)
        if task.head_starts:  # their buttons fit no other entrance
            return task.head_start_entrances[self._head_start(console)] if task.head_start_entrances else USUAL
        if task.game.varied_starts and randomness.draw(*stream) < task.game.varied_starts:
            return entrances.varied(*stream)
        return entrances.shuffled(*stream) if task.shuffled else USUAL

    def step(self, actions: Array, active: NDArray[np.bool_] | None = None) -> Step:
        consoles = np.arange(len(actions)) if active is None else active.nonzero()[0]
        rewards = np.zeros(len(actions), np.float32)
        if not len(consoles):
            return Step(rewards, [])
        rewards[consoles], outcomes = self._play(consoles, actions[consoles])
        ended = (outcomes != 0) | self._cut_short(consoles)
        endings = zip(consoles[ended].tolist(), outcomes[ended].tolist(), strict=True)
        return Step(rewards, [self._finish(console, Outcome(outcome)) for console, outcome in endings])

    def restart(self, console: int) -> None:
        self._begin(console, self._choose_opening(console, self._openings[console].number + 1))

    def start_afresh(self, console: int, stages: Sequence[Stage] = ()) -> None:
        """Begin the console's first episode for the present seed, in one of `stages` if any are given."""
        self._begin(console, self._choose_opening(console, 0, stages))

    def _shared_arrays(self) -> list[Array]:
        """The stepper writes to these too, so they are restored in place."""
        return [*self.observations.values(), self._facts.watched]

    def _cut_short(self, consoles: Indices) -> Flags:
        game = self._task.game
        cut = self._steps[consoles] >= game.max_episode_steps
        if game.stall_steps:
            cut |= self._stalled_steps[consoles] >= game.stall_steps
        if repeats := self._task.max_repeats:
            cut |= [self._histories[c].endswith(self._histories[c][-1:] * min(repeats, 10**5)) for c in consoles]
        return cut

    def _head_start(self, console: int) -> int:
        return (self._slots[console] + self._openings[console].number) % len(self._task.head_starts)

    def _choose_opening(self, console: int, number: int, stages: Sequence[Stage] = ()) -> Opening:
        idle, stage = (randomness.draw(self.seed, name, self._slots[console], number) for name in ("idle", "stage"))
        edges = list(itertools.accumulate([1.0] * len(stages) or self._stage_weights))
        chosen = (stages or self._stages)[bisect.bisect(edges[:-1], stage * edges[-1])]
        return Opening(number, chosen, int(idle * (self._task.game.idle_frames + 1)))

    def _begin(self, console: int, opening: Opening) -> None:
        self._openings[console] = opening
        entrance = self.entrance(console)
        if self._task.head_starts:
            self.consoles.start_after(console, opening.stage, self.opening_buttons(console), entrance)
        else:
            self.consoles.start(console, opening.stage, opening.idle_frames, entrance)
        facts = self.stepper.begin(console)
        self._frontier.restart(console, facts)
        # In a stage with no midway point, the game puts him on the first page.
        self._began_midway[console] = entrance.arrival == "midway" and facts[X_PAGE][0] > 0
        self._histories[console].clear()
        self._sticky_keys[console] = randomness.key(self.seed, "sticky", self._slots[console], opening.number)
        self._stickiness[console] = self._task.game.sticky
        self._held[console] = self._steps[console] = self._stalled_steps[console] = self._episode_rewards[console] = 0

    def _finish(self, console: int, outcome: Outcome) -> Episode:
        episode = self._episode(console, outcome)
        if self.restarts_itself:
            self.restart(console)
        return episode

    def _episode(self, console: int, outcome: Outcome) -> MarioEpisode:
        cut_short = outcome == Outcome.UNFINISHED
        return MarioEpisode(
            self._slots[console],
            int(self._steps[console]),
            float(self._episode_rewards[console]),
            {name: array[console].copy() for name, array in self.observations.items()} if cut_short else None,
            stage=self._openings[console].stage,
            outcome=outcome,
            x=int(self._facts.x[console]),
            start="midway" if self._began_midway[console] else "stage",
        )

    def _play(self, consoles: Indices, actions: Array) -> tuple[Array, Numbers]:
        facts, outcomes = self.stepper.step(consoles, self._frame_buttons(consoles, actions), actions)
        rewards, gained = self._pay(consoles, facts, outcomes)
        for console, action in zip(consoles.tolist(), actions.tolist(), strict=True):
            self._histories[console].append(action)
        self._steps[consoles] += 1
        self._stalled_steps[consoles] = (self._stalled_steps[consoles] + 1) * (gained <= 0)
        self._episode_rewards[consoles] += rewards
        return rewards, outcomes

    def _pay(self, consoles: Indices, facts: Facts, outcomes: Numbers) -> tuple[Array, Array]:
        """The rewards, and the pixels of progress."""
        gained = self._frontier.advance(consoles, Facts(facts.watched[-1]))
        return pay(self._task.reward, Played(facts, outcomes, gained)), gained

    def _frame_buttons(self, consoles: Indices, actions: Array) -> Bytes:
        """Frames x consoles. Until a frame fails to stick, the buttons of the last step stay down."""
        game, chosen = self._task.game, self._action_buttons[actions]
        if not game.sticky:
            return chosen[None].repeat(game.frame_skip, axis=0)
        frame_numbers = self._steps[consoles] * game.frame_skip + np.arange(game.frame_skip)[:, None]
        draws = randomness.uniform(self._sticky_keys[consoles], frame_numbers)
        stuck = np.logical_and.accumulate(draws < self._stickiness[consoles])
        buttons = np.where(stuck, self._held[consoles], chosen)
        self._held[consoles] = buttons[-1]
        return buttons
