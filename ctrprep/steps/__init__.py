"""The row steps: which of a day's good rows are trained on, held out or dropped."""
