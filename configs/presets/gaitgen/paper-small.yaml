# The published recipe at the size and batch of `cpu`, with learning rates that converge in minutes. It is the
# control for `cpu`, and needs no CLIP.
base: paper
conditioner: {name: table}
tokenizer: {width: 128}
mask: &transformer {width: 128, layers: 3, heads: 4, feed_forward: 256}
residual: *transformer
stages:
  pretrain: {steps: 2000, share: 1, batch: 32, lr: 1.0e-3}
  tokenizer: {steps: 5000, share: 4, batch: 32, lr: 1.0e-3, warmup: 200, cooldown: 0.3}
  mask: &stage {steps: 4000, share: 2.5, batch: 32, lr: 2.0e-3, warmup: 200}
  residual: *stage
