description: The factor on the motion encoder's learning rate.
model: gaitgen
retrain: tokenizer
variants:
  factor 1: {tokenizer.motion_rate: 1}
  factor 0.01: {tokenizer.motion_rate: 0.01}
  factor 0.001: {tokenizer.motion_rate: 0.001}
