pima_synthetic:
  description: 768 generated rows with the shape of the Pima diabetes table.
  notice: >-
    Synthetic data, which shows nothing about diabetes. To use your own
    pima-indians-diabetes.data.csv, add datasets=pima.
  loader: runner.data.generators.pima
  target: class
