"""The failures of a run that have a known remedy."""

import errno


def known_cause(error: Exception) -> str | None:
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return "the disk is full, but nothing saved is lost: free some space" if full else f"{error}: mend that"
    if isinstance(error, MemoryError) or any(words in str(error) for words in ("out of memory", "allocate memory")):
        return "out of memory, but nothing saved is lost: free some, or choose another --device"
    if type(error).__module__ in ("torch._inductor.exc", "torch._dynamo.exc"):
        return "torch.compile failed, perhaps for lack of a C++ compiler, Triton or a recent GPU: add --no-compile"
    return None
