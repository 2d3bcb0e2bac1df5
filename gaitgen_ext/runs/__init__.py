"""A trained model as users meet it, and the folder that stores it."""
