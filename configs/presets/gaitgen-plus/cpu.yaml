# Our own recipe for about 12 minutes on 2 cores without bf16. docs/method.md gives the reasons.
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
mask: {condition_dropout: 0, replace: 0}
residual: {condition_dropout: 0, layers: 2, code_lengths: true}
sampler: {steps: 7}
stages:
  template: {}
  tokenizer: {steps: 2000, share: 1, batch: 64}
  mask: {steps: 4500, share: 3.5, batch: 48}
  residual: {steps: 1500, share: 1, batch: 48}
