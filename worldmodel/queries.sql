-- Every statement of the engine, in SQL that both SQLite and PostgreSQL support.

-- name: lock-world
INSERT INTO worlds (id, writes) VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET writes = worlds.writes + 1;

-- name: get-last-seq
SELECT coalesce(max(seq), 0) FROM events;

-- name: add-event
INSERT INTO events (seq, world, digest, head, attrs) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: get-event
SELECT seq, head, attrs FROM events WHERE world = $1 AND seq = $2;

-- name: list-events-after
SELECT seq, head, attrs FROM events WHERE world = $1 AND seq > $2 ORDER BY seq LIMIT $3;

-- name: list-audit-events
SELECT seq, head, 'null' FROM events WHERE world = $1 ORDER BY seq DESC LIMIT $2;

-- name: add-entity
INSERT INTO entities (id, world, family, key, name, since, event) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING;

-- name: update-entity
UPDATE entities SET since = $2, event = $3 WHERE id = $1;

-- name: get-entity
SELECT id, key, name, since, event FROM entities WHERE id = $1;

-- name: list-entities
SELECT id, key, name, since, event FROM entities WHERE family = $1 AND since <= $2 ORDER BY since, event, key, name;

-- name: list-observations
SELECT n.key, n.since, e.attrs FROM entities n JOIN events e ON e.world = n.world AND e.seq = n.event
WHERE n.family = $1 AND n.since <= $2 ORDER BY n.since DESC, n.event DESC LIMIT $3;

-- name: add-edge
INSERT INTO edges (source, type, since, event, target, world, context, replaces) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING;

-- name: delete-edges
DELETE FROM edges WHERE source = $1 AND type = $2 AND since = $3 AND event = $4;

-- name: list-edges-from
SELECT source, target, since, event, context FROM edges e
WHERE source = $1 AND type = $2 AND since <= $3 AND ($4 = '' OR context <> $4) AND (NOT replaces OR NOT EXISTS (
  SELECT 1 FROM edges l WHERE l.source = e.source AND l.type = e.type AND (l.since, l.event) > (e.since, e.event) AND l.since <= $3))
ORDER BY since DESC, event DESC LIMIT $5;

-- name: list-edges-to
SELECT source, target, since, event, context FROM edges e
WHERE target = $1 AND type = $2 AND since <= $3 AND ($4 = '' OR context <> $4) AND (NOT replaces OR NOT EXISTS (
  SELECT 1 FROM edges l WHERE l.source = e.source AND l.type = e.type AND (l.since, l.event) > (e.since, e.event) AND l.since <= $3))
ORDER BY since DESC, event DESC LIMIT $5;

-- name: clear-entities
DELETE FROM entities WHERE world = $1;

-- name: clear-edges
DELETE FROM edges WHERE world = $1;
