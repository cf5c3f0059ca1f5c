-- Every statement takes the space as $1, and uses only SQL that both SQLite and
-- PostgreSQL support.

-- name: lock-space
INSERT INTO spaces (id, name, version, last_record, last_entry) VALUES ($1, $2, 1, 0, 0)
ON CONFLICT (id) DO UPDATE SET version = spaces.version + 1
RETURNING version, last_record, last_entry

-- name: update-counters
UPDATE spaces SET last_record = $2, last_entry = $3 WHERE id = $1

-- name: insert-record
INSERT INTO records (space, seq, id, kind, subject, body) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (space, id) DO NOTHING

-- name: update-record
UPDATE records SET body = $3 WHERE space = $1 AND seq = $2

-- name: delete-record
DELETE FROM records WHERE space = $1 AND seq = $2

-- name: get-record-by-id
SELECT seq, body FROM records WHERE space = $1 AND id = $2

-- name: get-record-by-seq
SELECT seq, body FROM records WHERE space = $1 AND seq = $2

-- name: list-records-by-subject
SELECT seq, body FROM records WHERE space = $1 AND subject = $2 ORDER BY seq

-- name: list-records
SELECT seq, body FROM records WHERE space = $1 AND ($2 = '' OR kind = $2) ORDER BY seq DESC LIMIT $3

-- name: get-page
SELECT kind, number, version, cards FROM pages WHERE space = $1 AND kind = $2 AND number = $3

-- name: upsert-page
INSERT INTO pages (space, kind, number, version, cards) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (space, kind, number) DO UPDATE SET version = excluded.version, cards = excluded.cards

-- name: list-changed-pages
SELECT kind, number, version, cards FROM pages WHERE space = $1 AND version > $2 AND ($3 = '' OR kind = $3)

-- name: insert-entry
INSERT INTO ledger (space, seq, id, action, actor, at, detail, old_state, new_state)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)

-- name: list-entries-by-id
SELECT id, action, actor, at, detail, old_state, new_state FROM ledger
WHERE space = $1 AND id = $2 ORDER BY seq

-- name: list-entries
SELECT id, action, actor, at, detail, old_state, new_state FROM ledger
WHERE space = $1 AND ($2 = '' OR action = $2) AND ($3 = '' OR detail = $3) ORDER BY seq DESC LIMIT $4
