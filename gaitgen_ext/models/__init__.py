"""GAITGen, its baselines and the contract that any further model meets."""
