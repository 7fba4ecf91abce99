# A topic that Kafka Connect's S3, GCS, Azure or HDFS sink writes to hourly folders, with
#   partitioner.class=io.confluent.connect.storage.partitioner.HourlyPartitioner
#   timezone=UTC
#   rotate.schedule.interval.ms=600000
# The schema's input_type is JsonLinesInput, AvroInput or ParquetInput, as the sink's format.class is.
schema: ads.config
data: topics/clicks/{day:year=%Y/month=%m/day=%d}/hour={pass}/    # or the same under s3://BUCKET/
output: prepared/
# The sink writes no marker. It closes its last files within the rotation interval, so an hour is enough.
schedule: {cron: "0 1 * * *", timezone: UTC, lag_days: 1}
