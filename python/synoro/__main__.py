"""`python -m synoro` is the command line."""

from synoro.cli import main

main(prog_name="synoro")
