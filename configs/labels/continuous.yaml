# Each walk has a number, such as a UPDRS total or a gait speed. `prepare` chooses the bands that a model learns.
continuous: true
