# Our own recipe for about 10 minutes on one core. docs/method.md gives the reason for each choice.
base: ../momask/cpu.yaml
clock: true
max_tokens: 16
drawn_layers: 6
separator: false
tokenizer:
  code_dim: 32
  window: 32
  pathology_codes: 256
  posture_noise: 0.002
  commitment_weight: 0.25
mask: {condition_dropout: 0}
residual: {condition_dropout: 0, layers: 2, code_lengths: true}
sampler: {steps: 10}
stages:
  template: {}
  tokenizer: {steps: 4000, share: 1, batch: 64}
  mask: {steps: 10000, share: 3, batch: 48}
  residual: {steps: 4000, share: 1, batch: 48}
