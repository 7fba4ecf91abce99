"""What each stage of a day's run does, without Prefect."""
