description: How the decoder receives the two latents.
model: gaitgen
retrain: tokenizer
variants:
  concatenated: {tokenizer.fusion: concat}
