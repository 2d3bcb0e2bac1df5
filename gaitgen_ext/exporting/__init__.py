"""A dataset to files. It is not called `export`, because that name is the function's."""
