# MoMask for about 15 minutes on 2 cores without bf16. The other models' `cpu` presets start from this one.
root_weight: 2
max_tokens: 32
tokenizer:
  network: patch
  features: pose
  width: 160
  dilations: [1, 3, 1]
  dropout: 0
  layers: 12  # of 8 bits each: the 96 bits a step of GAITGen's two streams
  codes: 256
  code_dim: 24
  code_temperature: 0
  layer_dropout: 0
  dead_below: 0.1
  edge_windows: 2
  posture_noise: 0.005
  reconstruction: l1
  position_weight: 0
  joint_weight: 10
  foot_weight: 0.3
  commitment_weight: 0.5
mask: &transformer
  width: 128
  layers: 3
  heads: 4
  feed_forward: 256
  norm: pre
  positions: rotary
  frozen_codes: true
  dropout: 0
  attention_dropout: 0
residual: *transformer
sampler: {guidance: 1, residual_guidance: 1, order_noise: 20}
stages:
  tokenizer: &stage
    steps: 6000
    share: 4
    batch: 32
    balance: 0.5
    lr: 2.0e-3
    warmup: 200
    cooldown: 0.7
    clip: 1
    weight_decay: 0.01
  mask: &later {<<: *stage, steps: 3500, share: 3, optimizer: muon, lr: 6.0e-3, weight_decay: 0.05}
  residual: *later
