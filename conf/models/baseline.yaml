baseline:
  description: Ignores the features and predicts the class shares or the mean
  classifier: sklearn.dummy.DummyClassifier
  regressor: sklearn.dummy.DummyRegressor
