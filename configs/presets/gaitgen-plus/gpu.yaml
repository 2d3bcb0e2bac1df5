# The `cpu` recipe with wider networks and a larger batch, which cost a GPU no more time a step.
base: cpu
tokenizer: {width: 256}
mask: &transformer {width: 192, layers: 4, heads: 6, feed_forward: 512}
residual: *transformer
stages:
  tokenizer: {steps: 3000, batch: 128}
  mask: {steps: 5000, batch: 128}
  residual: {steps: 2500, batch: 128}
