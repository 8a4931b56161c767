titanic:
  description: The Titanic's 1,309 passengers, with text columns and blanks.
  credit: Thomas Cason, from Encyclopedia Titanica
  path: data/titanic.csv
  target: survived
  drop: [boat, body]    # known only after the outcome
  identifiers: [name]   # two names occur twice, so it is not recognised as one
