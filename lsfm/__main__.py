"""``python -m lsfm``."""

import sys

from lsfm.cli import main

if __name__ == "__main__":
    sys.exit(main())
