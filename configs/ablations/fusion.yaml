description: How the decoder receives the two latents.
retrain: tokenizer
variants:
  added: {tokenizer.fusion: add}
  concatenated: {tokenizer.fusion: concat}
