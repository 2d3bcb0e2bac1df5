description: The factor on the motion encoder's learning rate after pretraining. It is 0.1 in paper, and 1 in cpu and gpu.
model: gaitgen
retrain: tokenizer
variants:
  factor 0.3: {tokenizer.motion_rate: 0.3}
  factor 0.01: {tokenizer.motion_rate: 0.01}
  factor 0.001: {tokenizer.motion_rate: 0.001}
