SELECT count(*) FROM (
  SELECT FROM river_job WHERE kind = 'review' AND finalized_at IS NULL AND args->>'repository' = $1 LIMIT 64
) AS unfinished
