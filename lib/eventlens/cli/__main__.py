"""`python -m eventlens.cli`."""

from eventlens.cli.commands import main

main()
