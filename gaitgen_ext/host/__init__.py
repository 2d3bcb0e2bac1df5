"""Living beside MoMask: its published weights, and `--model` in its own scripts."""
