"""Where arithmetic may be done in bfloat16."""

import torch


def is_bfloat16_cpu(device: torch.device) -> bool:
    """Whether it has instructions for bfloat16. Other CPUs emulate it, far more slowly than they run float32."""
    supported = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)  # private, so it may be withdrawn
    return device.type == "cpu" and bool(supported())


def in_bfloat16(device: torch.device, enabled: bool) -> torch.autocast:
    # Threads share the cache of rounded weights and may empty it at any time, which would change an LSTM's gradients.
    return torch.autocast(_autocast_type(device), torch.bfloat16, enabled, cache_enabled=False)


def working_dtype(device: torch.device) -> torch.dtype:
    """The type that matrix products run in at this moment."""
    return torch.bfloat16 if torch.is_autocast_enabled(_autocast_type(device)) else torch.float32


def _autocast_type(device: torch.device) -> str:
    return device.type if device.type in ("cuda", "mps") else "cpu"
