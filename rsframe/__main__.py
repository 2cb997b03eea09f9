"""`python -m rsframe`."""

from rsframe.cli import main

if __name__ == "__main__":
    main(prog_name="rsframe")
