description: Each loss at other weights.
model: gaitgen
retrain: tokenizer
variants:
  classifier 0.001: {tokenizer.classifier_weight: 0.001}
  classifier 0.1: {tokenizer.classifier_weight: 0.1}
  adversary 0.001: {tokenizer.adversary_weight: 0.001}
  adversary 1: {tokenizer.adversary_weight: 1}
  geodesic 0.1: {tokenizer.geodesic_weight: 0.1}
  geodesic 10: {tokenizer.geodesic_weight: 10}
  commitment 0.09: {tokenizer.commitment_weight: 0.09}
