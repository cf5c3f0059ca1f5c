CREATE TABLE spend (
  repository text NOT NULL,
  day date NOT NULL,
  tokens bigint NOT NULL,
  PRIMARY KEY (repository, day)
);
-- These indexes find the jobs of one pull request and a repository's unfinished reviews.
CREATE INDEX job_of_pull ON river_job (kind, (args->>'repository'), (args->>'number'), id);
CREATE INDEX job_unfinished ON river_job ((args->>'repository')) WHERE kind = 'review' AND finalized_at IS NULL;
