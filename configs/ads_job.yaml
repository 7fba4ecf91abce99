# The job that `ctrprep demo` runs. Relative paths start at this file's folder.
name: ads
schema: ads.config
data: logs/{day:%Y%m%d}/*.tsv.gz
done_file: _SUCCESS
model: export/
challengers: {retrained: trained/}  # deployments/train_when_ready.py fills that folder
monitors: ads_monitors.yaml
output: prepared/
keep: [user_id]
schedule: {cron: "30 2 * * *", timezone: UTC, lag_days: 1}
gates: {max_bad_row_rate: 0.0001, min_auc: 0.6, copc: [0.8, 1.25]}
