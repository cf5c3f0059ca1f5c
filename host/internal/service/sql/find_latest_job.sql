-- A running job with a pending cancellation counts as cancelled.
SELECT id, CASE WHEN metadata ? 'cancel_attempted_at' THEN 'cancelled' ELSE state::text END, coalesce(args->>'inputs', '')
FROM river_job
WHERE kind = $1 AND args->>'forge' = $2 AND args->>'repository' = $3 AND args->>'number' = $4
ORDER BY id DESC LIMIT 1
