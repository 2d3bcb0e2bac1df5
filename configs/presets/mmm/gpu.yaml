# The `cpu` recipe with wider networks and four times the batch, which cost a GPU no more time a step.
base: cpu
max_tokens: 49
tokenizer: {width: 256}
mask: &transformer {width: 192, layers: 4, heads: 6, feed_forward: 512}
stages:
  tokenizer: {steps: 3000, batch: 128}
  mask: &stage {steps: 2000, batch: 128}
