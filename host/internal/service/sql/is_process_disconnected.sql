-- Reports whether process $1 has no session. After a server restart no process has one, so the
-- caller, $2, must have been connected long enough for the others to have reconnected.
SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = $1)
  AND EXISTS (SELECT FROM pg_stat_activity WHERE application_name = $2 AND backend_start < now() - interval '30 seconds')
