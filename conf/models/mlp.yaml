mlp:
  description: A neural network with one hidden layer
  classifier: sklearn.neural_network.MLPClassifier
  regressor: sklearn.neural_network.MLPRegressor
  params: {max_iter: 5000}
  space:
    hidden_layer_sizes: [[32], [128], [64, 64]]
    alpha: {low: 0.01, high: 10.0, log: true}
    learning_rate_init: [0.003, 0.01]
    regressor:
      target_transform: [standard]
