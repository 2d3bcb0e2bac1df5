# The `cpu` recipe and its steps, with wider networks and a larger batch. Each walk is seen more often, hence dropout.
base: cpu
max_tokens: 49
tokenizer: {width: 192}  # with two encoders, about the weights of the baselines at 256
mask: &transformer {width: 192, layers: 4, heads: 6, feed_forward: 512, dropout: 0.1}
residual: *transformer
stages:
  pretrain: {batch: 128}
  tokenizer: {batch: 128}
  mask: {batch: 128}
  residual: {batch: 128}
