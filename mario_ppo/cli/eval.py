"""mario-ppo eval"""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from mario_ppo.agents import original
from mario_ppo.agents.description import RETURN_LABEL
from mario_ppo.agents.folders import checkpoint_for, stage_files
from mario_ppo.base.machine import usable_cores
from mario_ppo.base.terminal import say, tell, text_table
from mario_ppo.cli.checkpoint_options import what_was_scored
from mario_ppo.cli.eval_options import Options, checked
from mario_ppo.cli.parsing import parse
from mario_ppo.config.trust import missing_from
from mario_ppo.emulator import resolve_backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES, SOLVED_RATES, Mode
from mario_ppo.game.stages import parse_stages

if TYPE_CHECKING:
    from mario_ppo.agents.agent import Agent
    from mario_ppo.evaluation.scoring import Score

_COLUMNS = {
    "stage": "{0.stage}",
    "mode": "{0.mode}",
    "episodes": "{0.episodes}",
    "cleared": "{0.clear_rate:.0%}",
    "95% interval": "{0.clear_interval[0]:.0%} to {0.clear_interval[1]:.0%}",
    "mean x": "{0.mean_x:.0f}",
    "mean steps": "{0.mean_steps:.0f}",
    RETURN_LABEL: "{0.mean_return:.2f}",
}


def _table(scores: Sequence["Score"], without: Sequence[str] = ()) -> str:
    columns = {name: form for name, form in _COLUMNS.items() if name not in without}
    return text_table(list(columns), [[form.format(score) for form in columns.values()] for score in scores])


def _verdict(scores: Sequence["Score"], solved: bool | None) -> str:
    if scores[0].helped_by_ram:
        return "\nThese scores had help from RAM, and never count as solved."
    rule = " and ".join(f"{rate:.0%} {mode}" for mode, rate in SOLVED_RATES.items())
    return {None: "", True: f"\nSolved: at least {rule}.", False: f"\nNot solved: that takes {rule}."}[solved]


def _over_stages(scores: Sequence["Score"]) -> str:
    """The mean clear rates, and which stages are not solved."""
    from mario_ppo.evaluation.scoring import is_solved

    modes, stages = dict.fromkeys(score.mode for score in scores), dict.fromkeys(score.stage for score in scores)
    if len(stages) == 1:
        return ""
    means = (f"{fmean(score.clear_rate for score in scores if score.mode == mode):.1%} {mode}" for mode in modes)
    unsolved = [stage for stage in stages if is_solved([score for score in scores if score.stage == stage]) is False]
    named = f" Not solved: {', '.join(unsolved)}." if unsolved else ""
    return f"\nMean over {len(stages)} stages: {', '.join(means)}.{named}"


def _play(agents: dict[str, "Agent"], options: Options, modes: Sequence[Mode]) -> list["Score"]:
    """`agents` has the agent for each stage."""
    names = "seed", "backend", "frozen_picture", "assist", "assist_until_x"
    how = {name: getattr(options, name) for name in names}
    if options.video or options.save_replay or options.render:
        where = {name: getattr(options, name) for name in ("video", "render", "save_replay", "overlay")}
        first = next(iter(agents))
        agents[first].watch(modes[0], stage=first, **where, **how)
    workers = usable_cores() if options.workers == "auto" else options.workers
    scores = []
    for number, (stage, agent) in enumerate(agents.items(), start=1):
        if len(agents) > 1:
            tell(f"Scoring {stage} ({number} of {len(agents)})")
        scores += [agent.score(mode, stage=stage, episodes=options.episodes, workers=workers, **how) for mode in modes]
    return scores


def _agents(options: Options, path: Path) -> dict[str, "Agent"]:
    """The agent for each stage: those asked for, or else all that the folder or the checkpoint has."""
    from mario_ppo.agents.agent import load

    names = f"{options.world}-{options.stage}" if options.world else options.stages
    if files := stage_files(path):
        known = [stage for stage in parse_stages("all", options.rom or "smb") if str(stage) in map(str, files)]
        stages = parse_stages(names, options.rom or "smb") if names else known
        return {str(s): load(checkpoint_for(path, s), rom=options.rom, **options.named) for s in stages or files}
    agent = load(path, rom=options.rom, **options.named)
    asked = parse_stages(names, options.rom or agent.settings["rom"]) if names else ()
    if not names and options.rom and agent.settings["stages"].strip().lower() == "all":
        asked = parse_stages("all", options.rom)
    return dict.fromkeys(list(map(str, asked)) or agent.stages, agent)


def _eval_mario(agents: dict[str, "Agent"], options: Options) -> tuple[list["Score"], bool | None, str]:
    from mario_ppo.evaluation.scoring import is_solved

    modes, first = MODES if options.mode == "all" else (options.mode,), next(iter(agents))
    for trained in (agent.settings for agent in dict.fromkeys(agents.values())):
        if options.actions not in (None, actions := trained["actions"]):
            raise InputError(f"this policy has the {actions} actions, not {options.actions}: leave the flag out")
        if trained["assist"] and not options.assist:
            tell(f"This policy trained from x={trained['assist_until_x']} on. To play the pair, add --assist.")
        for name, word in missing_from(options.named, trained):
            if name == "extra_reward":
                tell(f"The returns leave out an extra reward. If you trust its code, add --extra-reward {word!r}")
    if options.output_path and not options.video:
        options = dataclasses.replace(options, video=options.output_path / f"video_{first.replace('-', '_')}.mp4")
    if resolve_backend(options.backend) == "nes-py" and modes != ("greedy",) and options.episodes > 10:
        tell("Scoring on nes-py takes some minutes.")
    scores = _play(agents, options, modes)
    solved = is_solved(scores)
    return scores, solved, _table(scores) + _over_stages(scores) + _verdict(scores, solved)


def _eval_other_game(agents: dict[str, "Agent"], options: Options) -> tuple[list["Score"], bool | None, str]:
    options.refuse("world stages actions save_replay overlay frozen_picture assist output_path", "is only for Mario")
    scores = _play(agents, options, MODES[:2] if options.mode == "all" else (options.mode,))
    return scores, None, _table(scores, without=["cleared", "95% interval", "mean x"])


def main(words: Sequence[str]) -> None:
    options = checked(parse("eval", Options, words, original.FLAGS))
    if not options.checkpoint:
        raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
    backend = resolve_backend(options.backend)

    from mario_ppo.learning.device import set_up_torch

    set_up_torch(threads=1)
    if options.full_game:
        from mario_ppo.cli import eval_full_game

        eval_full_game.run(options, options.checkpoint, backend)
        return
    agents = _agents(options, options.checkpoint)
    is_mario = not any(agent.settings["env"] for agent in agents.values())
    scores, solved, report = (_eval_mario if is_mario else _eval_other_game)(agents, options)
    rows = [vars(score) | {"clear_interval": score.clear_interval} for score in scores]
    results = {"backend": backend if is_mario else "gymnasium", "solved": solved, "results": rows}
    scored, checkpoints = what_was_scored(agents)
    say(json.dumps(results | {"checkpoints": checkpoints}) if options.json else f"{scored}\n{report}")
