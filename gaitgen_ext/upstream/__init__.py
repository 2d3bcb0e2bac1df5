"""MoMask's and the GAITGen release's checkpoints, and `--model` in MoMask's own scripts."""
