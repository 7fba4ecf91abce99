"""From input fields to checked rows of ids and values, as EasyRec feeds them to its models."""
