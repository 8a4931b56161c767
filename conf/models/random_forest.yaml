random_forest:
  description: Random forest
  classifier: sklearn.ensemble.RandomForestClassifier
  regressor: sklearn.ensemble.RandomForestRegressor
  params: {n_estimators: 100}
