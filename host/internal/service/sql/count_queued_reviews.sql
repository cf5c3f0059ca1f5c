SELECT count(*) FROM river_job WHERE kind = 'review' AND state IN ('available', 'scheduled', 'retryable')
