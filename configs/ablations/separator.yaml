description: Whether a token separates the two streams in the transformers.
model: gaitgen
variants:
  without: {separator: false}
