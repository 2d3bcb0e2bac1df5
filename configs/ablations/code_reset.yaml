description: How often unused codes are replaced.
retrain: tokenizer
variants:
  every step: {tokenizer.reset_every: 1}
  every 20 steps: {tokenizer.reset_every: 20}
