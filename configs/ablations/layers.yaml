description: The number of residual quantizer layers.
model: gaitgen
variants:
  1 layer: {tokenizer.layers: 1}
  2 layers: {tokenizer.layers: 2}
  3 layers: {tokenizer.layers: 3}
  4 layers: {tokenizer.layers: 4}
  5 layers: {tokenizer.layers: 5}
  7 layers: {tokenizer.layers: 7}
  8 layers: {tokenizer.layers: 8}
