-- +goose Up
-- Every write starts by updating its world's row, which serializes the writers.
CREATE TABLE worlds (id INTEGER PRIMARY KEY, writes BIGINT NOT NULL);
