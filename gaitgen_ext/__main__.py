"""`python -m gaitgen_ext` is the `gaitgen` command; `accelerate launch -m` needs this form."""

import sys

from gaitgen_ext.cli import main

sys.exit(main())
