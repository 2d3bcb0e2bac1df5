"""Faster ways to compute what a plain PyTorch layer does. Each is tested against that layer; see docs/speed.md."""
