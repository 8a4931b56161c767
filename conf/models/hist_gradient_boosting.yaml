hist_gradient_boosting:
  description: Gradient-boosted trees on histograms; quick on many rows
  classifier: sklearn.ensemble.HistGradientBoostingClassifier
  regressor: sklearn.ensemble.HistGradientBoostingRegressor
