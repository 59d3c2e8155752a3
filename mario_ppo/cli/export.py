"""mario-ppo export"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say
from mario_ppo.cli.parsing import parse
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class Options:
    checkpoint: Path | None = setting(None, "A checkpoint, or a run folder for its best one.")
    world: int | None = setting(None, "With --stage, the model to take from a folder of models.", 1, 8)
    stage: int | None = setting(None, "The stage of that world.", 1, 4)
    env: str | None = setting(None, "If the policy was trained on MODULE:ID, repeat that here to allow the import.")
    out: Path = setting(Path("policy.onnx"), "The .onnx file to write.")


def main(words: Sequence[str]) -> None:
    options = parse("export", Options, words)
    if not options.checkpoint:
        raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
    if (options.world is None) != (options.stage is None):
        raise InputError("--world and --stage go together: give both")
    if options.out.suffix.lower() != ".onnx":
        raise InputError(f"export writes ONNX, not {options.out}: end the name in .onnx")

    from mario_ppo.agents.agent import load

    stage = f"{options.world}-{options.stage}" if options.world else None
    load(options.checkpoint, env=options.env, stage=stage).export(options.out)
    say(f"Wrote {options.out}")
