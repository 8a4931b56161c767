digits:
  description: 1,797 handwritten digits of 8 × 8 pixels.
  credit: Alpaydin and Kaynak, as bundled with scikit-learn
  loader: sklearn.datasets.load_digits
  task: classification
