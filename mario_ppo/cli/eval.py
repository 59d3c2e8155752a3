"""mario-ppo eval"""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mario_ppo.cli.parsing import parse
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES, SOLVED_EPISODES, SOLVED_RATES, Mode
from mario_ppo.files import check_writable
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
    from mario_ppo.evaluation.video import video_file
    from mario_ppo.game.replay import play_replay

    recording = agent._record(stage, mode, options.seed, options.backend)
    if options.save_replay:
        recording.replay.write(options.save_replay)
    if options.video:
        with video_file(options.video) as add:
            play_replay(recording.replay, options.backend, lambda consoles: add(consoles.emulator.screen(0)))
        tell(f"Wrote {options.video} ({stage}, {mode})")


def main(words: Sequence[str]) -> None:
    options = parse("eval", Options, words)
    if not options.checkpoint:
        raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
    if (options.world is None) != (options.stage is None):
        raise InputError("--world and --stage go together: give both, or neither for the stage trained on")
    backend = resolve_backend(options.backend)

    from mario_ppo.agent import Agent
    from mario_ppo.evaluation.video import check_video_path
    from mario_ppo.learning.device import set_up_torch

    set_up_torch(threads=1)
    agent = Agent(options.checkpoint)
    if options.video:
        check_video_path(options.video)
    if options.save_replay:
        check_writable(options.save_replay)

    stages = [f"{options.world}-{options.stage}"] if options.world else agent.stages
    modes = MODES if options.mode == "all" else (options.mode,)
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
    if options.video or options.save_replay:
        _show_episode(agent, options, stages[0], modes[0])
