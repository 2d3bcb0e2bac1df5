description: Whether a token separates the two streams in the transformers.
variants:
  with a separator: {separator: true}
  without: {separator: false}
