"""mario-ppo eval"""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mario_ppo import original
from mario_ppo.cli.parsing import parse
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES, SOLVED_EPISODES, SOLVED_RATES, Mode
from mario_ppo.evaluation.window import WindowClosed, check_window, window
from mario_ppo.files import check_writable
from mario_ppo.game.actions import ActionSet
from mario_ppo.machine import usable_cores
from mario_ppo.settings import setting
from mario_ppo.terminal import say, tell, text_table

if TYPE_CHECKING:
    from mario_ppo.agent import Agent
    from mario_ppo.evaluation.scoring import Score


@dataclass(frozen=True)
class Options:
    checkpoint: Path | None = setting(None, "A checkpoint, or a run folder for its best one.")
    world: int | None = setting(None, "With --stage, play another stage than the one trained on.", 1, 8)
    stage: int | None = setting(None, "The stage of that world.", 1, 4)
    mode: Mode | Literal["all"] = setting("all", "How actions are chosen and disturbed.")
    episodes: int = setting(SOLVED_EPISODES, "Episodes in the sampled and sticky modes.", 1, 1_000_000)
    seed: int = setting(0, "Which episodes. None of them was used in training.", 0)
    backend: Backend = setting("auto", "The emulator.")
    workers: int | Literal["auto"] = setting("auto", "Processes that run the game.", 0, 1024)
    video: Path | None = setting(None, "Write the first episode to this .mp4 or .gif file.")
    save_replay: Path | None = setting(None, "Write the first episode to this replay file.")
    render: bool = setting(False, "Show the first episode in a window, at the game's speed.")
    overlay: bool = setting(False, "Add what the agent sees, its action probabilities and its value to the picture.")
    saved_path: Path | None = setting(None, "In place of --checkpoint: the folder with the stage's policy.")
    output_path: Path | None = setting(None, "In place of --video: the folder to write video_WORLD_STAGE.mp4 to.")
    actions: ActionSet | None = setting(None, "Only checked: a checkpoint knows its actions.")
    json: bool = setting(False, "Print the results as JSON.")


def _solved(scores: Sequence["Score"]) -> bool | None:
    """None if too little was played to tell."""
    judged = [score for score in scores if score.mode in SOLVED_RATES and score.episodes >= SOLVED_EPISODES]
    if {score.mode for score in judged} != set(SOLVED_RATES):
        return None
    return all(score.clear_rate >= SOLVED_RATES[score.mode] for score in judged)


def _report(scores: Sequence["Score"]) -> str:
    header = ["stage", "mode", "episodes", "cleared", "mean x", "mean steps", "mean return"]
    rows = [
        [
            s.stage,
            s.mode,
            str(s.episodes),
            f"{s.clear_rate:.0%}",
            f"{s.mean_x:.0f}",
            f"{s.mean_steps:.0f}",
            f"{s.mean_return:.2f}",
        ]
        for s in scores
    ]
    rule = " and ".join(f"{rate:.0%} {mode}" for mode, rate in SOLVED_RATES.items())
    verdict = {None: "", True: f"\nSolved: at least {rule}.", False: f"\nNot solved: that takes {rule}."}
    return text_table(header, rows) + verdict[_solved(scores)]


def _show_episode(agent: "Agent", options: Options, stage: str, mode: Mode) -> None:
    from mario_ppo.evaluation.overlay import with_overlay
    from mario_ppo.evaluation.video import video_file
    from mario_ppo.game.replay import show_replay

    recording = agent._record(stage, mode, options.seed, options.backend)

    def play(outlet: Callable[[Bytes], None]) -> None:
        def with_panel(screen: Bytes) -> None:
            outlet(with_overlay(screen, recording.decision_at(next(frames)), recording.action_buttons))

        frames = itertools.count()
        show_replay(recording.replay, options.backend, [with_panel if options.overlay else outlet])

    if options.save_replay:
        recording.replay.write(options.save_replay)
    if options.video:
        with video_file(options.video) as add:
            play(add)
        tell(f"Wrote {options.video} ({stage}, {mode})")
    if options.render:
        with contextlib.suppress(WindowClosed), window(f"mario-ppo: {stage}, {mode}") as show:
            play(show)


def _checked(options: Options) -> Options:
    if options.saved_path and not options.checkpoint:
        found = original.find_saved(options.saved_path, options.world or 1, options.stage or 1)
        options = dataclasses.replace(options, checkpoint=found, world=options.world or 1, stage=options.stage or 1)
    if (options.world is None) != (options.stage is None):
        raise InputError("--world and --stage go together: give both, or neither for the stage trained on")
    if options.overlay and not (options.video or options.render or options.output_path):
        raise InputError("--overlay adds to a picture: give --video or --render too")
    if options.render:
        check_window()
    return options


def main(words: Sequence[str]) -> None:
    options = _checked(parse("eval", Options, words, original.FLAGS))
    if not options.checkpoint:
        raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
    backend = resolve_backend(options.backend)

    from mario_ppo.agent import Agent
    from mario_ppo.evaluation.video import check_video_path
    from mario_ppo.learning.device import set_up_torch

    set_up_torch(threads=1)
    agent = Agent(options.checkpoint)
    stages = [f"{options.world}-{options.stage}"] if options.world else agent.stages
    if options.actions not in (None, trained_with := agent._config.game.actions):
        raise InputError(f"this policy has the {trained_with} actions, not {options.actions}: leave the flag out")
    if options.output_path and not options.video:
        options = dataclasses.replace(options, video=options.output_path / f"video_{stages[0].replace('-', '_')}.mp4")
    if options.video:
        check_video_path(options.video)
    if options.save_replay:
        check_writable(options.save_replay)

    modes = MODES if options.mode == "all" else (options.mode,)
    if options.video or options.save_replay or options.render:
        _show_episode(agent, options, stages[0], modes[0])
    workers = usable_cores() if options.workers == "auto" else options.workers
    if backend == "nes-py" and modes != ("greedy",) and options.episodes > 10:
        tell("Scoring on nes-py takes some minutes.")
    scores = [
        agent.score(mode, stage=stage, episodes=options.episodes, seed=options.seed, backend=backend, workers=workers)
        for stage in stages
        for mode in modes
    ]
    results = {"backend": backend, "solved": _solved(scores), "results": list(map(dataclasses.asdict, scores))}
    say(json.dumps(results) if options.json else _report(scores))
