iris:
  description: 150 iris flowers of three species.
  credit: Fisher, 1936, as bundled with scikit-learn
  loader: sklearn.datasets.load_iris
  task: classification
