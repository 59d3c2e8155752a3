"""Episodes of Super Mario Bros. for a batch of consoles.

The environment holds the rules of an episode, and keeps all that it knows in one `State`. Three parts are passed in:
a level source says what is played, a start chooser where each episode begins, and a reward what each step pays.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import NOT_FORCED, Array, Arrays, Episode, Spec, Step
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.game.causes import cause_of, share_reached
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.memory import X_PAGE, Facts, Flags, Numbers
from mario_ppo.game.observations import observation_shapes
from mario_ppo.game.rewards import GroundReward, Paid, Reward
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import LevelSource, Stage, Stages
from mario_ppo.game.starts import Opening, Orders, Origin, StageStarts, Start, StartChooser, Stream
from mario_ppo.game.state import State
from mario_ppo.game.stepper import Stepper

_MOMENT_STEPS = 4  # between the moments that an episode can go back to
_KEPT_STEPS = 64  # before the last progress
_OLD_MOMENT_STEPS = 32  # between those kept from before that. Playing to one in between holds up the whole batch


@dataclass(frozen=True)
class MarioTask:
    """A recipe for environments."""

    game: GameSettings
    observation: ObservationSettings
    reward: RewardSettings
    backend: Backend = "auto"
    levels: LevelSource | None = None
    starts: StartChooser | None = None
    """Without these two, episodes begin at the start of the game's stages."""

    first_member: int | None = None
    """Scoring plays a set's levels in turn, from this one on. With None, each episode draws its level."""

    side_views: tuple[ObservationSettings, ...] = ()
    """Further ways to show the game, which the policy never sees."""

    max_repeats: int = 0
    """Cut an episode short after this many equal actions in a row; 0 never."""

    frozen_picture: bool = False
    """Show the first picture throughout: a control, which a policy that really looks must fail."""

    own_actions: tuple[int, ...] = ()
    """If there are any, these controller bytes take the place of the game's set of actions."""

    @property
    def action_buttons(self) -> tuple[int, ...]:
        return self.own_actions or ACTION_SETS[self.game.actions]

    @property
    def views(self) -> tuple[ObservationSettings, ...]:
        return self.observation, *self.side_views

    @property
    def spec(self) -> Spec:
        own, *others = (observation_shapes(view, len(self.action_buttons)) for view in self.views)
        return Spec(own, len(self.action_buttons), side_views=tuple(others))

    def make(self, slots: range, seed: int, *views: Arrays) -> "MarioEnv":
        return MarioEnv(self, slots, seed, views, self.starts or StageStarts(self.game), GroundReward(self.reward))


@dataclass(frozen=True, kw_only=True)
class MarioEpisode(Episode):
    stage: Stage
    outcome: Outcome
    x: int
    y: int = 0
    area: int = 0
    """Where Mario was at the end."""

    cause: str | None = None
    share: float = 0.0
    """Of the level's length, that he reached."""

    frames: int = 0
    score: int = 0
    coins: int = 0
    start: Origin = "stage"
    route_step: int | None = None
    """If he was paid for following a route: how far along it he came."""

    @property
    def cleared(self) -> bool:
        return self.outcome == Outcome.CLEARED

    @property
    def is_whole(self) -> bool:
        return self.start == "stage"


class Moment(NamedTuple):
    """All of one console at one step. It is restored at once, but fits only this version and is never stored."""

    snapshot: bytes
    row: Array
    views: list[Array]


class MarioEnv:
    def __init__(
        self,
        task: MarioTask,
        slots: range,
        seed: int,
        views: Sequence[Arrays],
        starts: StartChooser,
        reward: Reward,
    ) -> None:
        """It writes what is seen into `views`, of which the first is the policy's."""
        self.observations, self.state = views[0], State(len(slots))
        self.consoles = Consoles(task.backend, len(slots))
        self.consoles.plays_cutscenes = self.state.plays_cutscenes
        self.restarts_itself = True
        """If false, a console whose episode has ended stays as it is until `restart` is called."""

        self._task, self._slots, self._seed, self._views = task, slots, seed, views
        self._levels, self._starts, self._reward = task.levels or Stages(task.game.played_stages), starts, reward
        self._stepper = Stepper(self.consoles, task.views, views, task.frozen_picture)
        self._action_buttons, self._orders = np.array(task.action_buttons, np.uint8), Orders()
        self._moments: dict[int, dict[int, Moment]] = {}  # by step, for the consoles that may go back

    def step(self, actions: Array, active: Flags | None = None) -> Step:
        """Play one action in each console, or only in the active ones."""
        state, count = self.state, len(actions)
        consoles = np.arange(count) if active is None else active.nonzero()[0]
        forced_actions, first_steps, end_steps = state.forced.T
        forced = np.where((first_steps <= state.steps) & (state.steps < end_steps), forced_actions, NOT_FORCED)
        rewards, progress = np.zeros((2, count), np.float32)
        step = Step(rewards, [], progress, forced, state.level.copy())
        if not len(consoles):
            return step

        paid, outcomes = self._play(consoles, np.where(forced == NOT_FORCED, actions, forced)[consoles].astype(int))
        rewards[consoles], progress[consoles] = paid.rewards, paid.progress
        is_over = (outcomes != 0) | paid.lost
        for index in (is_over | self._is_cut_short(consoles)).nonzero()[0].tolist():
            step.episodes.append(self._episode(consoles[index], Outcome(outcomes[index]), is_over[index]))
            if self.restarts_itself:
                self.restart(int(consoles[index]))
        return step

    def _play(self, consoles: Indices, actions: Array) -> tuple[Paid, Numbers]:
        state = self.state
        buttons = self._frame_buttons(consoles, actions)
        facts, outcomes, frames, in_cutscene = self._stepper.step(
            consoles, buttons, actions, before=state.facts[consoles]
        )
        state.facts[consoles] = (last := Facts(facts.watched[-1])).watched
        state.frames[consoles] += frames
        x_in_first_area = last.x * (last.area == state.first_area[consoles])
        state.furthest_x[consoles] = np.maximum(state.furthest_x[consoles], x_in_first_area)
        state.action[consoles] = actions
        paid = self._reward.pay(state, consoles, facts, outcomes)
        state.steps[consoles] += 1
        state.stalled_steps[consoles] = (state.stalled_steps[consoles] + ~in_cutscene) * ~paid.gained_ground
        state.total_reward[consoles] += paid.rewards
        for console, action in zip(consoles.tolist(), actions.tolist(), strict=True):
            state.actions[console] += action.to_bytes()
        for console in consoles[(state.steps[consoles] % _MOMENT_STEPS == 0) & (outcomes == 0)].tolist():
            if console in self._moments:
                self._keep_moment(console)
        return paid, outcomes

    def _frame_buttons(self, consoles: Indices, actions: Array) -> Bytes:
        """Frames x consoles. Until a frame fails to stick, the buttons of the last step stay down."""
        state, game, chosen = self.state, self._task.game, self._action_buttons[actions]
        if not game.sticky:
            return chosen[None].repeat(game.frame_skip, axis=0)
        frame_numbers = state.steps[consoles] * game.frame_skip + np.arange(game.frame_skip)[:, None]
        draws = randomness.uniform(state.sticky_key[consoles], frame_numbers)
        stuck = np.logical_and.accumulate(draws < state.stickiness[consoles])
        buttons = np.where(stuck, state.held_buttons[consoles], chosen)
        state.held_buttons[consoles] = buttons[-1]
        return buttons

    def _is_cut_short(self, consoles: Indices) -> Flags:
        state, game = self.state, self._task.game
        cut = (state.steps >= game.max_episode_steps) | (state.goal > 0) & (state.furthest >= state.goal)
        if game.stall_steps:
            cut |= state.stalled_steps >= game.stall_steps
        if repeats := min(self._task.max_repeats, 10**5):
            cut |= [bool(played) and played.endswith(played[-1:] * repeats) for played in state.actions]
        return np.asarray(cut[consoles])

    def _episode(self, console: int, outcome: Outcome, is_over: bool) -> MarioEpisode:
        state, facts = self.state, Facts(self.state.facts[console])
        origin, stage = state.opening[console].origin, state.start[console].stage
        has_stalled = not 0 < state.goal[console] <= state.furthest[console] and state.stalled_steps[console] > 0
        return MarioEpisode(
            self._slots[console],
            int(state.steps[console]),
            float(state.total_reward[console]),
            None if is_over else {name: array[console].copy() for name, array in self.observations.items()},
            stage=stage,
            outcome=outcome,
            x=int(facts.x),
            y=int(facts.y),
            area=int(facts.area),
            cause=cause_of(self.consoles.emulator.ram[console], outcome, bool(has_stalled)),
            share=share_reached(stage.image, int(state.first_area[console]), int(state.furthest_x[console]), outcome),
            frames=int(state.frames[console]),
            score=int(facts.score),
            coins=int(facts.shown_coins),
            start="midway" if origin == "stage" and state.began_midway[console] else origin,
            route_step=int(state.route_step[console]) if state.route_step[console] >= 0 else None,
        )

    def restart(self, console: int) -> None:
        """Begin what follows the episode that has ended: a new one, or an earlier moment of the same."""
        stream, ended = self.state.stream[console], self.state.start[console]
        start = self._starts.after(self.state, console, self.fresh_start(stream, ended.number + 1))
        if start.number != ended.number:
            return self.begin(console, stream, start)
        self._go_back(console, start.actions[: len(start.actions) // _MOMENT_STEPS * _MOMENT_STEPS])
        return self._set_terms(console, start, self._starts.opening(start, stream))

    def _keep_moment(self, console: int) -> None:
        step = int(self.state.steps[console])
        first = step - self.state.stalled_steps[console] - _KEPT_STEPS
        kept = {at: each for at, each in self._moments[console].items() if at >= first or at % _OLD_MOMENT_STEPS == 0}
        self._moments[console] = kept | {step: self.save(console)}

    def _go_back(self, console: int, actions: bytes) -> None:
        self._moments[console] = {at: moment for at, moment in self._moments[console].items() if at <= len(actions)}
        self.restore(console, self._moments[console][last := max(self._moments[console])])
        for action in actions[last:]:
            self._play(np.array([console]), np.array([action]))

    def fresh_start(self, stream: Stream, number: int, levels: LevelSource | None = None) -> Start:
        idle, level = (randomness.draw(*stream.of(purpose, number)) for purpose in ("idle", "stage"))
        stage = (levels or self._levels).choose(level, self._orders.stage_weights)
        first = self._task.first_member
        member = randomness.key(*stream.of("member", number)) if first is None else first + stream.slot
        return Start(number, stage.member(member), int(idle * (self._task.game.idle_frames + 1)))

    def begin(self, console: int, stream: Stream, start: Start) -> None:
        """Take a console to the first step of an episode."""
        state, opening = self.state, self._starts.opening(start, stream)
        state.clear(console)
        facts = self.consoles.enter(console, start.stage, opening)
        self._stepper.begin(console)
        state.plays_cutscenes[console] = opening.entrance.unaided
        state.stream[console], state.facts[console] = stream, facts.watched
        state.first_area[console] = facts.area
        state.level[console] = self._levels.number_of(start.stage)
        # In a stage with no midway point, the game puts him on the first page.
        state.began_midway[console] = opening.entrance.arrival == "midway" and facts[X_PAGE] > 0
        state.sticky_key[console] = randomness.key(*stream.of("sticky", start.number))
        if opening.scene:
            state.held_buttons[console] = opening.scene.held_buttons
            self._show(console, [array for view in opening.scene.views for array in view.values()])
        self._set_terms(console, start, opening)
        self._reward.begin(state, console)
        self._moments.pop(console, None)
        if opening.may_go_back:
            self._moments[console] = {0: self.save(console)}

    def _set_terms(self, console: int, start: Start, opening: Opening) -> None:
        state = self.state
        state.start[console], state.opening[console] = start, opening
        state.goal[console], state.forced[console] = opening.goal, tuple(vars(opening.forced).values())
        state.stickiness[console] = self._task.game.sticky * opening.stickiness

    def direct(self, orders: Orders) -> None:
        self._orders = orders
        self._starts.direct(orders)

    def states(self) -> list[Start]:
        """What a checkpoint keeps of each console. Unlike a `Moment`, it fits any version and either emulator."""
        pairs = zip(self.state.start, self.state.actions, strict=True)
        return [dataclasses.replace(start, actions=actions) for start, actions in pairs]

    def load(self, states: Sequence[Start] | None = None) -> None:
        """Begin each console's first episode, or play the episodes of `states` again."""
        streams = [Stream(self._seed, slot) for slot in self._slots]
        starts = states or [self.fresh_start(stream, 0) for stream in streams]
        for console, (stream, start) in enumerate(zip(streams, starts, strict=True)):
            self.begin(console, stream, start)
            heartbeat()
        for step in range(max(len(start.actions) for start in starts)):
            consoles = [console for console, start in enumerate(starts) if step < len(start.actions)]
            self._play(np.array(consoles), np.array([starts[console].actions[step] for console in consoles]))
            heartbeat()

    def save(self, console: int) -> Moment:
        """This needs an emulator that shares its snapshots."""
        views = [array[console].copy() for view in self._views for array in view.values()]
        return Moment(self.consoles.emulator.save(console), self.state.row(console), views)

    def restore(self, console: int, moment: Moment) -> None:
        self.state.put(console, moment.row)
        self.consoles.restore(console, self.state.start[console].stage, moment.snapshot)
        self._show(console, moment.views)

    def _show(self, console: int, seen: Sequence[Array]) -> None:
        for array, values in zip((array for view in self._views for array in view.values()), seen, strict=True):
            array[console] = values

    def screen(self, index: int) -> Bytes:
        return self.consoles.emulator.screen(index)

    def close(self) -> None:
        pass
