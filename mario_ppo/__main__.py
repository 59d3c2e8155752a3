import sys

from mario_ppo.cli import main

if __name__ == "__main__":
    sys.exit(main())
