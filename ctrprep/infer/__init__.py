"""Works out a schema and a job from a sample of unfamiliar data."""
