# The paper's method for about 15 minutes on 2 cores without bf16, with the baselines' improvements.
# docs/method.md gives the reason for each value that differs from `paper`.
base: ../momask/cpu.yaml
tokenizer:
  features: pose_and_rotations
  layers: 6
  codes: 512
  pathology_codes: 128
  code_dim: 32
  geodesic_weight: 1
  classifier_weight: 0.01
  adversary_weight: 0.1
  motion_rate: 1
  head_rate: 1
sampler: {guidance: 2, residual_guidance: 2, order_noise: 2}
stages:
  pretrain: {steps: 500, share: 0.4, batch: 32, balance: 0.5, lr: 2.0e-3, warmup: 200, clip: 1, weight_decay: 0.01}
  tokenizer: {steps: 3000}
  mask: &stage {steps: 2000}
  residual: *stage
