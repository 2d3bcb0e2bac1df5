# gaitgen-plus frame by frame, with one pathology vector a walk: the recipe of version 0.1.0, for about 30 minutes.
base: ../momask/cpu.yaml
tokenizer:
  layers: 12
  codes: 256
  code_dim: 24
  pathology_codes: 16
  class_moments: covariance
  swaps: {}
mask: &transformer {dropout: 0.1}
residual: *transformer
sampler: {residual_temperature: 0.7}
stages:
  tokenizer: {steps: 9000, balance: 1}
  mask: &stage {steps: 9000, optimizer: adamw, lr: 2.0e-3}
  residual: *stage
