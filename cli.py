"""Launch the command from a checkout: python cli.py --help."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent / "toolkit"))
    from biasfix.cli import main

    main()
