"""`python -m covadjust`."""

from covadjust.cli.main import main

main()
