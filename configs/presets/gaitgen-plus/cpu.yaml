# Our own recipe for about 30 minutes on 2 cores. docs/method.md gives the reason for each change.
base: ../momask/cpu.yaml
tokenizer:
  layers: 12
  codes: 256
  code_dim: 24
  pathology_codes: 16
  class_moments: covariance
  swaps: {}
sampler: {residual_temperature: 0.7}
stages:
  tokenizer: {steps: 9000, balance: 1}
