"""`python -m nbspam`."""

from nbspam.cli import main

main()
