"""One loop for every stage of every model, and the run folder that it writes."""
