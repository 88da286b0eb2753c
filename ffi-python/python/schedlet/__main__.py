"""`python -m schedlet` is the `schedlet` command."""

import sys

from schedlet.cli import main

if __name__ == "__main__":
    sys.exit(main())
