"""What every other package builds on: errors, dtypes, shapes and the forms that tensors take."""
