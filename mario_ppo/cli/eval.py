"""mario-ppo eval"""

import dataclasses
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mario_ppo import original
from mario_ppo.cli.eval_options import Options, checked
from mario_ppo.cli.parsing import parse
from mario_ppo.emulator import resolve_backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES, SOLVED_RATES, Mode
from mario_ppo.files import check_writable
from mario_ppo.machine import usable_cores
from mario_ppo.terminal import say, tell, text_table

if TYPE_CHECKING:
    from mario_ppo.agent import Agent
    from mario_ppo.evaluation.scoring import Score

_COLUMNS = {
    "stage": "{0.stage}",
    "mode": "{0.mode}",
    "episodes": "{0.episodes}",
    "cleared": "{0.clear_rate:.0%}",
    "mean x": "{0.mean_x:.0f}",
    "mean steps": "{0.mean_steps:.0f}",
    "mean return": "{0.mean_return:.2f}",
}


def _table(scores: Sequence["Score"], without: Sequence[str] = ()) -> str:
    columns = {name: form for name, form in _COLUMNS.items() if name not in without}
    return text_table(list(columns), [[form.format(score) for form in columns.values()] for score in scores])


def _verdict(scores: Sequence["Score"], solved: bool | None) -> str:
    if scores[0].helped_by_ram:
        return "\nThese scores had help from RAM, and never count as solved."
    rule = " and ".join(f"{rate:.0%} {mode}" for mode, rate in SOLVED_RATES.items())
    return {None: "", True: f"\nSolved: at least {rule}.", False: f"\nNot solved: that takes {rule}."}[solved]


def _score(agent: "Agent", assistant: "Agent | None", options: Options, stage: str, mode: Mode) -> "Score":
    from mario_ppo.evaluation.assistance import play_on
    from mario_ppo.evaluation.scoring import summarise

    seed, backend = options.seed, options.backend
    if assistant and options.assist_until_x:
        count = 1 if mode == "greedy" else options.episodes
        starts = assistant._head_starts(stage, mode, options.assist_until_x, count, seed, backend)
        episodes = play_on(agent._policy, agent._task(stage, mode, backend), mode, starts, seed)
        return dataclasses.replace(summarise(stage, mode, episodes), helped_by_ram=True)  # x decides the handover
    workers = usable_cores() if options.workers == "auto" else options.workers
    return agent.score(
        mode,
        stage=stage,
        episodes=options.episodes,
        seed=seed,
        backend=backend,
        workers=workers,
        frozen_picture=options.frozen_picture,
    )


def _eval_mario(agent: "Agent", options: Options) -> tuple[list["Score"], bool | None, str]:
    from mario_ppo.agent import Agent
    from mario_ppo.cli.eval_viewing import show_mario
    from mario_ppo.evaluation.scoring import is_solved
    from mario_ppo.evaluation.video import check_video_path

    stages = [f"{options.world}-{options.stage}"] if options.world else agent.stages
    if options.actions not in (None, trained_with := agent._config.game.actions):
        raise InputError(f"this policy has the {trained_with} actions, not {options.actions}: leave the flag out")
    if options.output_path and not options.video:
        check_video_path(video := options.output_path / f"video_{stages[0].replace('-', '_')}.mp4")
        options = dataclasses.replace(options, video=video)
    assistant, modes = (
        Agent(options.assist) if options.assist else None,
        MODES if options.mode == "all" else (options.mode,),
    )
    if (trained := agent._config.guidance).assist and not assistant:
        tell(f"This policy trained from x={trained.assist_until_x} on. To play the pair, add --assist.")
    if options.video or options.save_replay or options.render:
        show_mario(agent, assistant, options, stages[0], modes[0])
    if resolve_backend(options.backend) == "nes-py" and modes != ("greedy",) and options.episodes > 10:
        tell("Scoring on nes-py takes some minutes.")
    scores = [_score(agent, assistant, options, stage, mode) for stage in stages for mode in modes]
    solved = is_solved(scores)
    return scores, solved, _table(scores) + _verdict(scores, solved)


def _eval_other_game(agent: "Agent", options: Options) -> tuple[list["Score"], bool | None, str]:
    from mario_ppo.cli.eval_viewing import show_other_game

    options.refuse("world actions save_replay overlay frozen_picture assist output_path", "is only for Mario")
    modes = MODES[:2] if options.mode == "all" else (options.mode,)
    show_other_game(agent, options, modes[0])
    scores = [_score(agent, None, options, agent.stages[0], mode) for mode in modes]
    return scores, None, _table(scores, without=["cleared", "mean x"])


def main(words: Sequence[str]) -> None:
    options = checked(parse("eval", Options, words, original.FLAGS))
    if not options.checkpoint:
        raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
    backend = resolve_backend(options.backend)

    from mario_ppo.agent import Agent
    from mario_ppo.cli import eval_full_game
    from mario_ppo.evaluation.video import check_video_path
    from mario_ppo.learning.device import set_up_torch

    set_up_torch(threads=1)
    if options.video:
        check_video_path(options.video)
    if options.save_replay:
        check_writable(options.save_replay)
    if options.full_game:
        eval_full_game.run(options, options.checkpoint, backend)
        return
    agent = Agent(options.checkpoint, options.env)
    is_mario = not agent._config.other_game.env
    scores, solved, report = (_eval_mario if is_mario else _eval_other_game)(agent, options)
    results = {"backend": backend if is_mario else "gymnasium", "solved": solved, "results": list(map(vars, scores))}
    say(json.dumps(results) if options.json else report)
