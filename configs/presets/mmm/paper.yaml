# MMM as published.
conditioner: {name: clip}
centre_crop: true
tokenizer:
  width: 512
  dropout: 0
  layers: 1
  codes: 8192
  code_dim: 32
  code_temperature: 0
  layer_dropout: 0
  reset_every: 21
mask:
  head: linear
  replace: 0.5
  frozen_codes: true
  width: 1024
  layers: 16
  cross_layers: 2
  heads: 16
  feed_forward: 4096
  norm: pre
  dropout: 0.1
  attention_dropout: 0.1
  condition_dropout: 0
sampler: {schedule: by_length, guidance: 1}
stages:
  tokenizer: {steps: 300000, batch: 256, lr: 2.0e-4, warmup: 1000, milestones: [200000], gamma: 0.05}
  mask: {steps: 300000, batch: 128, lr: 2.0e-4, betas: [0.5, 0.9], weight_decay: 1.0e-6, milestones: [150000], gamma: 0.05}
