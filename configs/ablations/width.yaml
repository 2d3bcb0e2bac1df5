description: The channels of the tokenizer's convolutions.
model: gaitgen
retrain: tokenizer
variants:
  width 96: {tokenizer.width: 96}
  width 256: {tokenizer.width: 256}
  width 1024: {tokenizer.width: 1024}
