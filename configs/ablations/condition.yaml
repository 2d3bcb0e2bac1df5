description: Whether the tokenizer is told the label. Healthy dropout tells it too, by silencing the healthy walks.
model: gaitgen
variants:
  encoder not told: {tokenizer.label_condition: false}
  without the label: {tokenizer.label_condition: false, tokenizer.healthy_dropout: 0}
