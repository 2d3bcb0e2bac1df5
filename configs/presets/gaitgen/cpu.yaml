# Our GAITGen for about 30 minutes on 2 cores. docs/method.md gives the reason for each change.
base: ../momask/cpu.yaml
tokenizer:
  layers: 12
  codes: 256
  code_dim: 24
  pathology: pooled
  pathology_codes: 16
  classifier_weight: 0
  adversary_weight: 0
  motion_rate: 1
  head_rate: 1
  swaps: {}
stages:
  tokenizer: {steps: 9000, balance: 1}
