lightgbm:
  description: LightGBM; needs the lightgbm extra
  classifier: lightgbm.LGBMClassifier
  regressor: lightgbm.LGBMRegressor
  params: {verbose: -1}
