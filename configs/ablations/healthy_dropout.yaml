description: How often training silences the pathology latent of a healthy walk.
retrain: tokenizer
variants:
  never: {tokenizer.healthy_dropout: 0}
  half of the time: {tokenizer.healthy_dropout: 0.5}
  always: {tokenizer.healthy_dropout: 1}
