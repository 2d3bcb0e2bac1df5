# MoMask as published. Values that are not listed are the config's defaults, which are MoMask's too.
seed: 3407
conditioner: {name: clip}
centre_crop: true
tokenizer: {width: 512, layers: 6, codes: 512, code_dim: 512}
mask: {replace: 0.1}
residual: {condition_dropout: 0.2}
sampler: {top_k: 52, residual_top_k: 52}
stages:
  tokenizer: {epochs: 50, share: 2, batch: 256, lr: 2.0e-4, warmup: 2000, milestones: [150000, 250000], gamma: 0.05}
  mask: &transformer {epochs: 500, batch: 64, lr: 2.0e-4, weight_decay: 1.0e-5, warmup: 2000, milestones: [50000]}
  residual: *transformer
