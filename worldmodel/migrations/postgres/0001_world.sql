-- +goose Up
-- The tables are those of ../sqlite, where their columns are explained. Worlds
-- are written concurrently here, so seq is unique only within one world.
CREATE TABLE worlds (id BIGINT PRIMARY KEY, writes BIGINT NOT NULL);

CREATE TABLE events (
  seq    BIGINT NOT NULL,
  world  BIGINT NOT NULL,
  digest BIGINT NOT NULL UNIQUE,
  head   TEXT NOT NULL,
  attrs  TEXT NOT NULL,
  PRIMARY KEY (world, seq)
);
CREATE INDEX events_by_seq ON events (seq);

CREATE TABLE entities (
  id     BIGINT PRIMARY KEY,
  world  BIGINT NOT NULL,
  family BIGINT NOT NULL,
  key    TEXT COLLATE "C" NOT NULL,
  name   TEXT COLLATE "C" NOT NULL,
  since  BIGINT NOT NULL,
  event  BIGINT NOT NULL
);
CREATE INDEX entities_by_family ON entities (family, since, event);

CREATE TABLE edges (
  source   BIGINT NOT NULL,
  type     TEXT NOT NULL,
  since    BIGINT NOT NULL,
  event    BIGINT NOT NULL,
  target   BIGINT NOT NULL,
  world    BIGINT NOT NULL,
  context  TEXT NOT NULL,
  replaces BOOLEAN NOT NULL,
  PRIMARY KEY (source, type, since, event, target)
);
CREATE INDEX edges_by_target ON edges (target, type, since, event);
