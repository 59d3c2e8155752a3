"""The replay buffer on disk. Each save adds a file of the new entries, and never changes an older file."""

import contextlib
import logging
from pathlib import Path

from mario_ppo.base.files import write_durably
from mario_ppo.learning.off_policy.buffer import ReplayBuffer
from mario_ppo.runs.checkpoint import Checkpoint, DamagedCheckpoint, read_checkpoint

_FILE_BYTES = 64 * 2**20  # at most, so that saving and loading need little memory
_NUMBER = "[0-9]" * 12


class BufferFiles:
    """A checkpoint holds only the buffer's count. The entries below that count are written before the checkpoint."""

    def __init__(self, folder: Path, buffer: ReplayBuffer) -> None:
        self._folder, self._buffer = folder, buffer
        self._written = self._latest_count = 0
        entry_bytes = sum(array.nbytes for array in buffer.entries(range(1)).values())
        self._entries_per_file = max(_FILE_BYTES // entry_bytes, 1)

    def load(self, count: int) -> None:
        """Fill the buffer as it was at `count`. A lost or damaged file costs its own entries, and no more."""
        restored = []
        for path, numbers in self._files():
            kept = range(max(numbers.start, count - self._buffer.capacity), numbers.stop)
            if numbers.stop > count:  # written for a checkpoint that never followed, or that was damaged
                path.unlink()
            elif kept:
                with contextlib.suppress(DamagedCheckpoint):
                    entries, skipped = read_checkpoint(path).weights, kept.start - numbers.start
                    self._buffer.put(kept.start, {name: array[skipped:] for name, array in entries.items()})
                    restored.append(kept)
        if missing := self._buffer.resume(count, restored):
            logging.getLogger(__name__).warning(
                "%s entries of the replay buffer in %s are lost or damaged; going on without them",
                f"{missing:,}",
                self._folder,
            )
        self._written = self._latest_count = count

    def write(self, count: int) -> None:
        if count == self._written:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        # The last entries of the save before were the consoles' newest observations, which now have their steps.
        start = max(self._written - self._buffer.consoles, self._buffer.oldest)
        for first in range(start, count, self._entries_per_file):
            numbers = range(first, min(first + self._entries_per_file, count))
            content = Checkpoint({}, self._buffer.entries(numbers), {}).to_bytes()
            write_durably(self._folder / f"{numbers.start:012d}-{numbers.stop:012d}.safetensors", content)
        self._written = count

    def prune(self) -> None:
        """Call this once `latest` is written. It deletes what neither that nor the checkpoint before it needs."""
        for path, numbers in self._files():
            if numbers.stop <= self._latest_count - self._buffer.capacity:
                path.unlink()
        self._latest_count = self._written

    def _files(self) -> list[tuple[Path, range]]:
        """Oldest first."""
        paths = self._folder.glob(f"{_NUMBER}-{_NUMBER}.safetensors")
        return sorted(((path, range(*map(int, path.stem.split("-")))) for path in paths), key=lambda each: each[1].stop)
