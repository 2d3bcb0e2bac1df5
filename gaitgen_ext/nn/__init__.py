"""The layers that the models are composed from."""
