description: How often unused codes are replaced.
model: gaitgen
retrain: tokenizer
variants:
  every 20 steps: {tokenizer.reset_every: 20}
