housing:
  description: >-
    Boston house prices, 506 tracts. The column B encodes race, and scikit-learn dropped the set
    for it: use it to check numbers against the literature, not to model prices.
  credit: Harrison and Rubinfeld, 1978
  path: data/housing.csv
  target: MEDV
