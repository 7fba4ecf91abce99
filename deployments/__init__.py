"""What is registered with a Prefect server."""

from ctrprep import prefect_settings

prefect_settings.apply()
