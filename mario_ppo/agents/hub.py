"""Models on the Hugging Face Hub, named hf://USER/REPO. Its own library does the talking."""

import contextlib
import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path

from mario_ppo.base.terminal import pip_install, python_command
from mario_ppo.errors import InputError, RunError

MODEL_FILE = "model.safetensors"

_PREFIX = re.compile(r"hf:/+", re.IGNORECASE)  # a Path keeps only one of the two slashes
_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_LOG_IN = f"run {python_command('huggingface_hub.cli.hf', 'auth', 'login')}, or set HF_TOKEN"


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
