random_forest:
  description: Random forest
  classifier: sklearn.ensemble.RandomForestClassifier
  regressor: sklearn.ensemble.RandomForestRegressor
  params: {n_estimators: 100}
  space:
    max_features: [0.2, 0.5]
    min_samples_leaf: [1, 4]
