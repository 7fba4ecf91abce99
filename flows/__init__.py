"""The order of the stages: one day, a range of days, and watching for arrivals."""

from ctrprep import prefect_settings

prefect_settings.apply()
