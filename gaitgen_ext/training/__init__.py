"""`train`, and one trainer for every stage of every model."""
