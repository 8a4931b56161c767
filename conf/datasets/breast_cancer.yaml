breast_cancer:
  description: 569 breast tumours, malignant or benign.
  credit: Wolberg, Street and Mangasarian, as bundled with scikit-learn
  loader: sklearn.datasets.load_breast_cancer
  task: classification
