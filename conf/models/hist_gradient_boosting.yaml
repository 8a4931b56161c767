hist_gradient_boosting:
  description: Gradient-boosted trees on histograms; quick on many rows
  classifier: sklearn.ensemble.HistGradientBoostingClassifier
  regressor: sklearn.ensemble.HistGradientBoostingRegressor
  space:
    max_iter: [25, 50, 100, 200]
    learning_rate: {low: 0.04, high: 0.2, log: true}
    max_leaf_nodes: [3, 5, 8, 16]
    min_samples_leaf: [3, 8, 20]
    l2_regularization: [0.0, 3.0]
    max_features: [0.2, 0.5]
    max_bins: [63]
