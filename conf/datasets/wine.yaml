wine:
  description: 178 wines of three cultivars.
  credit: Forina and others, as bundled with scikit-learn
  loader: sklearn.datasets.load_wine
  task: classification
