"""`python -m faultdx`"""

import sys

from faultdx.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
