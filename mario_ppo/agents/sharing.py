"""Giving a model to others: a file that holds only what is listed here, and the Hugging Face Hub that keeps it.

A model there is named hf://USER/REPO. The Hub's own library does the talking.
"""

import contextlib
import dataclasses
import importlib.util
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from mario_ppo.base.files import Json, check_output
from mario_ppo.base.terminal import pip_install, python_command
from mario_ppo.config.sharing import is_plain, shared_settings
from mario_ppo.errors import InputError, RunError
from mario_ppo.runs.checkpoint import Checkpoint, rounded

MODEL_FILE = "model.safetensors"

_PREFIX = re.compile(r"hf:/+", re.IGNORECASE)  # a Path keeps only one of the two slashes
_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_LOG_IN = f"run {python_command('huggingface_hub.cli.hf', 'auth', 'login')}, or set HF_TOKEN"
_PROGRESS = "update", "steps", "seconds", "search_steps", "guide_used", "met_marks", "solved"
_ABOUT = (
    *("observations", "actions", "continuous", "bounded", "versions"),
    *("score", "rank", "temperature", "guide_used", "fine_tuned", "started_from", "teachers_sha256"),
)
_HARMLESS_TEXT = re.compile(r"[0-9a-f]{8,64}|\d+(\.\d+)+[\w.+]*|uint8|float32")  # a digest, a version or a type


def _is_harmless(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_harmless, value))
    return is_plain(value) or (isinstance(value, str) and bool(_HARMLESS_TEXT.fullmatch(value)))


def _listed(notes: object, names: Collection[str]) -> Json:
    """Of the notes with these names, what is harmless."""
    kept = {name: notes[name] for name in names if name in notes} if isinstance(notes, dict) else {}
    tables = {name: _listed(table, table) for name, table in kept.items() if isinstance(table, dict)}
    return {name: value for name, value in kept.items() if _is_harmless(value)} | tables


def for_sharing(checkpoint: Checkpoint, keep_env_args: Collection[str] = ()) -> Checkpoint:
    settings = shared_settings(checkpoint.settings, keep_env_args)
    progress, about = _listed(checkpoint.progress, _PROGRESS), _listed(checkpoint.about, _ABOUT)
    return Checkpoint(settings, checkpoint.weights, progress, about)


def as_model(checkpoint: Checkpoint, sharpness: float | None = None, keep_env_args: Collection[str] = ()) -> Checkpoint:
    """As the built-in models are stored. With `sharpness`, the temperature becomes 1 over that."""
    if sharpness and checkpoint.about.get("continuous"):
        raise InputError("a policy with continuous actions cannot be sharpened: leave out --sharpness")
    if sharpness:
        about = {name: value for name, value in checkpoint.about.items() if name not in ("score", "rank")}
        checkpoint = dataclasses.replace(checkpoint, about=about | {"temperature": 1 / sharpness})
    weights = rounded(checkpoint.weights, bool(checkpoint.settings.get("byte_weights")))
    return dataclasses.replace(for_sharing(checkpoint, keep_env_args), weights=weights)


def is_onnx(path: Path) -> bool:
    """Whether an export's name asks for ONNX, and not for a small checkpoint. Any other name is refused."""
    check_output(path, (".onnx", ".safetensors"))
    return path.suffix.lower() == ".onnx"


def is_on_hub(path: Path) -> bool:
    return bool(_PREFIX.match(path.as_posix()))


def repo_id(name: str) -> str:
    """USER/REPO, from a name that may start with hf://."""
    if not importlib.util.find_spec("huggingface_hub"):
        raise InputError(f"the Hugging Face Hub needs the hub extra: run {pip_install('huggingface_hub')}")
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    with contextlib.suppress(ValueError):
        if _REPO.fullmatch(repo := _PREFIX.sub("", name, count=1)):
            validate_repo_id(repo)
            return repo
    raise InputError(f"{name[:100]!r} is no repository's name: give hf://USER/REPO")


@contextlib.contextmanager
def _in_one_line(doing: str, if_refused: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub's client raises many kinds
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise InputError(f"cannot {doing} (the Hub answered {status}): {if_refused}") from None
        cause = f"the Hub answered {status}" if status else type(error).__name__
        raise RunError(f"cannot {doing} ({cause}): check the network, and try again") from None


def download(path: Path) -> Path:
    """The model file of hf://USER/REPO or hf://USER/REPO@REVISION, in the library's cache. Nothing else is fetched."""
    name, _, revision = path.as_posix().partition("@")
    repo = repo_id(name)
    from huggingface_hub import hf_hub_download

    remedy = f"check the name, and that mario-ppo publish wrote it. For a private one, {_LOG_IN}"
    with _in_one_line(f"get {MODEL_FILE} from hf://{repo}", remedy):
        return Path(hf_hub_download(repo, MODEL_FILE, revision=revision or None))


def check_logged_in() -> None:
    from huggingface_hub import HfApi, get_token

    if not get_token():
        raise InputError(f"publishing needs a Hugging Face token that may write: {_LOG_IN}")
    with _in_one_line("log in to Hugging Face", _LOG_IN):
        HfApi().whoami()


def upload(folder: Path, repo: str, private: bool) -> tuple[str, bool]:
    """Put the folder's files into the repository in one commit. Gives its page's address, and if it is private."""
    from huggingface_hub import CommitOperationAdd, HfApi

    api = HfApi()
    with _in_one_line(f"upload to hf://{repo}", "give a repository of your own, and a token that may write to it"):
        address = api.create_repo(repo, private=private or None, exist_ok=True)  # None is the owner's default
        is_private = bool(api.model_info(repo).private)  # a repository that exists stays as it is
        is_exposed = private and not is_private
        if not is_exposed:
            files = [CommitOperationAdd(file.name, file) for file in sorted(folder.iterdir())]
            api.create_commit(repo, files, commit_message="Publish with mario-ppo")
    if is_exposed:
        raise InputError(f"hf://{repo} is public, so nothing was uploaded: make it private, or leave out --private")
    return str(address), is_private
