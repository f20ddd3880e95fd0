"""`python -m evlive`."""

from evlive.cli.main import main

raise SystemExit(main())
