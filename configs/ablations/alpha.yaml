description: The weight of the pathology latent in training.
model: gaitgen
retrain: tokenizer
variants:
  alpha 0.2: {tokenizer.alpha: 0.2}
  alpha 0.5: {tokenizer.alpha: 0.5}
