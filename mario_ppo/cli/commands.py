"""The commands, and what each does. A command's module has its name."""

COMMANDS = {
    "demo": "Watch the built-in agent play the game.",
    "train": "Teach an agent to play a stage.",
    "eval": "Score a trained agent, or watch it.",
    "play": "Play a stage yourself, alone or in turns with an agent.",
    "info": "Say what a checkpoint is: its stages, view, network and scores.",
    "replay": "Play a replay file.",
    "search": "Find a route through a stage, and write it as a replay file.",
    "campaign": "Train many runs: stages, seeds and sweeps, here or on Ray.",
    "plot": "Draw and compare runs, and show where their episodes end.",
    "export": "Write a trained policy as ONNX, or as a small checkpoint.",
    "publish": "Upload a trained agent to the Hugging Face Hub, with its scores and a film.",
    "doctor": "Check the installation and this machine.",
    "completion": "Print a completion script for bash, zsh or fish.",
    "bench": "Measure the speed of the emulators, the workers or training.",
}
