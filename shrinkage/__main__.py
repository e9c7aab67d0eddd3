import sys

from shrinkage.cli import main

if __name__ == "__main__":
    sys.exit(main())
