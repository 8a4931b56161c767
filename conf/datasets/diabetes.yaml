diabetes:
  description: Progress of diabetes over a year, in 442 patients.
  credit: Efron, Hastie, Johnstone and Tibshirani, 2004, as bundled with scikit-learn
  loader: sklearn.datasets.load_diabetes
  task: regression
