description: Whether the pathology encoder is told the label.
variants:
  with the label: {tokenizer.label_condition: true}
  without: {tokenizer.label_condition: false}
