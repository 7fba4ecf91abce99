"""One thin Prefect module per stage."""

from ctrprep import prefect_settings

prefect_settings.apply()
