"""Runs a test's script where it can reach nothing but 127.0.0.1, if the machine allows that."""

import functools
import os
import subprocess
import sys
from pathlib import Path

_BRING_UP = (
    "import fcntl, os, socket, struct, sys; "
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41)); "  # SIOCSIFFLAGS: up and running
    "os.execv(sys.argv[1], sys.argv[1:])"
)
VARIABLES = os.environ | {
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    "PYTHONPATH": str(Path(__file__).parents[1]),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, Ray then takes 127.0.0.1 as its address
}


@functools.cache
def isolation():
    """The words to put before a command."""
    for options in ["--net"], ["--net", "--map-root-user"]:
        words = ["unshare", *options, sys.executable, "-c", _BRING_UP]
        try:
            if subprocess.run([*words, sys.executable, "-c", ""], capture_output=True).returncode == 0:
                return words
        except OSError:
            break
    return []


def torchrun(*options):
    place = "--nnodes", "1", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1"
    port = "--master-port", str(20_000 + os.getpid() % 10_000)
    return [*isolation(), sys.executable, "-m", "torch.distributed.run", *place, *port, *options]
