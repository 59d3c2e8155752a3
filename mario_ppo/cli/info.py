"""mario-ppo info"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from mario_ppo.agents.description import RETURN_LABEL, Description, describe
from mario_ppo.agents.folders import stage_files
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say, text_table
from mario_ppo.cli.checkpoint_options import OneModel
from mario_ppo.cli.parsing import parse
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES

_COLUMNS = {
    "mode": ("mode", "{}"),
    "episodes": ("episodes", "{}"),
    "clear_rate": ("cleared", "{:.0%}"),
    "mean_x": ("mean x", "{:.0f}"),
    "mean_return": (RETURN_LABEL, "{:.2f}"),
}
_ABOUT_SCORES = "These scores are from training, and chose the checkpoint. mario-ppo eval plays fresh episodes."


@dataclass(frozen=True)
class Options(OneModel):
    POSITIONAL = "checkpoint"

    json: bool = setting(False, "Print it as JSON, with every setting.")


def _one(model: Description) -> str:
    lines = [f"{name:11} {text}" for name, text in ({"checkpoint": model.file} | model.facts()).items()]
    # A stranger's file must not be able to send control codes to the terminal.
    facts = "\n".join(line if line.isprintable() else repr(line)[1:-1] for line in lines)
    if not model.scores:
        return f"{facts}\n\nIt holds no scores. mario-ppo eval measures them."
    rows = [[_COLUMNS[name][1].format(value) for name, value in score.items()] for score in model.scores]
    return f"{facts}\n\n{text_table([_COLUMNS[name][0] for name in model.scores[0]], rows)}\n{_ABOUT_SCORES}"


def _many(models: dict[str, Description]) -> str:
    rows = []
    for stage, model in models.items():
        rates = {score["mode"]: f"{score.get('clear_rate', 0):.0%}" for score in model.scores}
        rows.append([stage, model.facts().get("steps", "-"), *(rates.get(mode, "-") for mode in MODES)])
    return f"{text_table(['stage', 'steps', *MODES], rows)}\n{_ABOUT_SCORES}\nFor one model, add --world and --stage."


def main(words: Sequence[str]) -> None:
    options = parse("info", Options, [word for word in words if word != "--checkpoint"])  # as other commands spell it
    if not options.checkpoint:
        raise InputError("no checkpoint was given: run mario-ppo info FILE_OR_RUN_DIR")
    if not options.chosen_stage and (files := stage_files(options.checkpoint)):
        models = {str(each): describe(file) for each, file in files.items()}
        say(json.dumps({"models": list(map(vars, models.values()))}) if options.json else _many(models))
    else:
        model = describe(options.path)
        say(json.dumps(vars(model)) if options.json else _one(model))
