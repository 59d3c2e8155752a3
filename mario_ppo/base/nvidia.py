"""The machine's NVIDIA cards as their driver reports them, and the build of torch that suits them.

`scripts/environment.sh` runs this file before anything is installed, so it imports only the standard library.
"""

import subprocess
from dataclasses import dataclass

_INDEX = "https://download.pytorch.org/whl/"
# The oldest compute capability and driver that each CUDA build of torch runs on, newest build first.
_BUILDS = {"cu130": (7.5, 580), "cu126": (5.0, 525)}
OLDEST_DRIVER = 525


@dataclass(frozen=True)
class Card:
    name: str
    capability: float
    driver: int

    @property
    def build(self) -> str | None:
        """None if the card or its driver is too old for every build."""
        suited = (name for name, (card, driver) in _BUILDS.items() if self.capability >= card and self.driver >= driver)
        return next(suited, None)


def find_cards() -> list[Card]:
    query = "nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout.splitlines()
        fields = (line.rsplit(",", 2) for line in lines)
        return [Card(name, float(capability), int(driver.partition(".")[0])) for name, capability, driver in fields]
    except (OSError, subprocess.SubprocessError, ValueError):
        return []


def install_command(build: str, version: str) -> str:
    return f"pip install torch=={version}+{build} --index-url {_INDEX}{build}"


if __name__ == "__main__":
    print(next((card.build for card in find_cards() if card.build), "cpu"))
