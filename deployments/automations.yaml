# Prefect leaves a run "Running" for ever if its machine dies. This marks it crashed once its heartbeats,
# 30 seconds apart, stop. `ctrprep serve` registers it; with a work pool, run:
#   prefect automation create --from-file deployments/automations.yaml
name: ctrprep-crash-silent-runs
description: Marks a ctrprep run as crashed when it has sent no heartbeat for 90 seconds.
trigger:
  type: event
  posture: Proactive
  after: [prefect.flow-run.heartbeat]
  expect: [prefect.flow-run.*]
  match:
    prefect.resource.id: prefect.flow-run.*
  match_related:
    prefect.resource.role: flow
    prefect.resource.name: ctrprep*
  for_each: [prefect.resource.id]
  threshold: 1
  within: 90
actions:
  - type: change-flow-run-state
    state: CRASHED
    message: No heartbeat for 90 seconds. The next run resumes from the finished splits.
