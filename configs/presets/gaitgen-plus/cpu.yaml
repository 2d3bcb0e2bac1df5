# Our own recipe for a few minutes on 2 cores. docs/method.md gives the reason for each choice.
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
mask: &transformer {condition_dropout: 0, layers: 2}
residual: {<<: *transformer, code_lengths: true}
sampler: {steps: 10}
stages:
  template: {}
  tokenizer: {steps: 2000, batch: 64}
  mask: {steps: 2000}
  residual: {steps: 2000}
