"""mario-ppo replay"""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.files import check_output
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say, tell
from mario_ppo.cli.parsing import parse
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.viewing.outlets import ENCODINGS, video_file


@dataclass(frozen=True)
class Options:
    POSITIONAL = "file"

    file: Path | None = setting(None, "The replay file.")
    backend: Backend = setting("auto", "The emulator.")
    video: Path | None = setting(None, "Also write the run to this .mp4 or .gif file.")
    json: bool = setting(False, "Print the result as JSON.")


def main(words: Sequence[str]) -> None:
    options = parse("replay", Options, words)
    if not options.file:
        raise InputError("no replay file was given: run mario-ppo replay FILE")
    replay = read_replay(options.file)
    if options.video:
        check_output(options.video, list(ENCODINGS), inputs=[options.file])
    with video_file(options.video, replay.frame_rate) if options.video else contextlib.nullcontext() as add:
        result = play_replay(replay, options.backend, [add] if add else [], tells_progress=True)
    if options.video:
        tell(f"Wrote {options.video}")
    title = f"A game with {replay.lives} lives" if replay.lives else replay.stage
    sentence = f"{title}: {result.outcome.replace('_', ' ')} after {result.steps} steps, at x={result.x}"
    say(json.dumps(vars(result)) if options.json else sentence)
