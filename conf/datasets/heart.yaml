heart:
  description: Cleveland heart disease, 303 patients, of whom 139 have it.
  credit: Detrano, Janosi, Steinbrunn and Pfisterer (UCI Machine Learning Repository)
  path: data/heart.csv
  target: disease
