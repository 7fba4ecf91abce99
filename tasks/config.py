from datetime import date

from ctrprep.config.job import Job
from ctrprep.stages.plan import Plan, make_plan
from ctrprep.tasks.stage_task import stage_task


@stage_task("config")
def load_config(job: Job, day: date, waited_seconds: float, unattended: bool) -> Plan:
    """Load the schema, find the day's files and cut them into splits."""
    return make_plan(job, day, waited_seconds, unattended)
