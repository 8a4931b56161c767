mlp:
  description: A neural network with one hidden layer
  classifier: sklearn.neural_network.MLPClassifier
  regressor: sklearn.neural_network.MLPRegressor
  params: {max_iter: 5000}
