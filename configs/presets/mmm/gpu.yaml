# The `cpu` recipe and its steps, with wider networks and a larger batch. Each walk is seen more often, hence dropout.
base: cpu
max_tokens: 49
tokenizer: {width: 256}
mask: {width: 192, layers: 4, heads: 6, feed_forward: 512, dropout: 0.1}
stages:
  tokenizer: {batch: 128}
  mask: {batch: 128}
