-- Adds $3 tokens, which may be negative, and returns the day's total.
INSERT INTO spend (repository, day, tokens) VALUES ($1, $2, $3)
ON CONFLICT (repository, day) DO UPDATE SET tokens = spend.tokens + excluded.tokens
RETURNING tokens
