"""`python -m jtf`."""

import sys

from jtf.cli import main

if __name__ == "__main__":
    sys.exit(main())
