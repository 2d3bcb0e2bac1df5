# GAITGen as published. docs/method.md lists where the paper and the authors' release differ.
seed: 3407
conditioner: {name: clip}
centre_crop: true
tokenizer:
  width: 512
  layers: 6
  code_dim: 64
  codes: 512
  pathology_codes: 128
  reconstruction: l1
  position_weight: 0
  geodesic_weight: 1
  commitment_weight: 0.02
  classifier_weight: 0.01
  adversary_weight: 0.01
  healthy_dropout: 1
  motion_rate: 0.1
mask: {width: 384, layers: 8, heads: 6, feed_forward: 1024, replace: 0.08}
residual: {width: 384, layers: 8, heads: 6, feed_forward: 1024, condition_dropout: 0.2}
sampler: {steps: 10, schedule: cosine, guidance: 4, residual_guidance: 5, top_k: 65, residual_top_k: 64}
stages:
  pretrain: {epochs: 200, batch: 512, lr: 2.0e-6}
  tokenizer: {epochs: 300, share: 2, batch: 512, lr: 2.0e-6, warmup: 2000, milestones: [100000, 120000], gamma: 0.05}
  mask: &transformer
    epochs: 500
    batch: 256
    optimizer: schedule_free
    lr: 1.0e-3
    betas: [0.9, 0.999]
    weight_decay: 0.05
    warmup: 2000
  residual: *transformer
