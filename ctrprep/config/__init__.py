"""Job files, EasyRec configs, slot schemas and monitors files, read into typed models."""
