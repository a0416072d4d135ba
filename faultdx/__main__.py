"""`python -m faultdx`"""

import sys

from faultdx.cli.main import program

if __name__ == "__main__":
    sys.exit(program())
