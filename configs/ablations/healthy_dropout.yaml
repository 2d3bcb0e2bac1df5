description: How often training silences the pathology latent of a healthy walk.
model: gaitgen
retrain: tokenizer
variants:
  never: {tokenizer.healthy_dropout: 0}
  half of the time: {tokenizer.healthy_dropout: 0.5}
