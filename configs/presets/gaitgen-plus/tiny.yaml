# For tests: the `cpu` recipe, shrunk until it trains in a moment.
base: cpu
drawn_layers: 2
tokenizer: {width: 16, dilations: [1], codes: 16, code_dim: 8, layers: 3, pathology_codes: 8}
mask: &transformer {width: 16, layers: 1, heads: 2, feed_forward: 32}
residual: *transformer
sampler: {steps: 3}
stages:
  tokenizer: &stage {steps: 4, batch: 8}
  mask: *stage
  residual: *stage
