package worldmodel

import (
	"cmp"
	"database/sql"
	"math"
	"time"
)

// View reads the state of a world at one point in time. Its methods do not return errors: after a failure they
// return empty results, and [World.Read] or [World.Write] returns the error.
type View struct {
	transaction
	salt      ID
	asOfNanos int64
}

// toRowID converts id to the database key that is specific to this world.
func (v *View) toRowID(id ID) int64 {
	return int64(id ^ v.salt)
}

// Entity is a graph node: the subject of an observation or an endpoint of a link.
type Entity struct {
	ID        ID
	Key, Name string
	// Since is the time of the entity's observation or, if it has none, of the first link to it.
	Since time.Time
	// EventSeq is the sequence number of the entity's observation, or 0 if it is only a link endpoint.
	EventSeq int64
}

// GetEntity returns the entity with the given id, regardless of the view's time.
func (v *View) GetEntity(id ID) (Entity, bool) {
	if entities := v.queryEntities("get-entity", v.toRowID(id)); len(entities) > 0 {
		return entities[0], true
	}
	return Entity{}, false
}

// ListEntities returns the entities with the given entityType and scope, oldest first.
func (v *View) ListEntities(entityType, scope string) []Entity {
	return v.queryEntities("list-entities", v.toRowID(Ref{Type: entityType, Scope: scope}.computeFamilyID()), v.asOfNanos)
}

func (v *View) queryEntities(query string, args ...any) (entities []Entity) {
	v.queryRows(query, func(r *sql.Rows) error {
		var e Entity
		var rowID, since int64
		err := r.Scan(&rowID, &e.Key, &e.Name, &since, &e.EventSeq)
		e.ID, e.Since = ID(rowID)^v.salt, fromUnixNanos(since)
		entities = append(entities, e)
		return err
	}, args...)
	return entities
}

// ScanObservations calls visit with the current observation of at most limit unscoped entities of entityType,
// newest first. A limit of 0 means no limit. visit must not use the view, and attrs is valid only during the
// call.
func (v *View) ScanObservations(entityType string, limit int, visit func(key string, at time.Time, attrs []byte) error) {
	var key string
	var since int64
	var attrs sql.RawBytes
	v.queryRows("list-observations", func(r *sql.Rows) error {
		if err := r.Scan(&key, &since, &attrs); err != nil {
			return err
		}
		return visit(key, fromUnixNanos(since), attrs)
	}, v.toRowID(Ref{Type: entityType}.computeFamilyID()), v.asOfNanos, cmp.Or(limit, math.MaxInt))
}

// Edge is a directed link between two entities.
type Edge struct {
	From, To ID
	Type     string
	Since    time.Time
	Context  string
	// EventSeq is the sequence number of the observation that created the edge.
	EventSeq int64
}

// Query selects the edges of one Type by their From endpoint or, if From is 0, by their To endpoint.
type Query struct {
	From, To ID
	Type     string
	// ExcludeContext, if not empty, excludes the edges that have this context.
	ExcludeContext string
	// Limit is the maximum number of edges to return; 0 means no limit.
	Limit int
}

// Edges returns the edges that match q and are valid at the view's time, newest first.
func (v *View) Edges(q Query) (edges []Edge) {
	query, endpoint := "list-edges-from", q.From
	if endpoint == 0 {
		query, endpoint = "list-edges-to", q.To
	}
	v.queryRows(query, func(r *sql.Rows) error {
		e := Edge{Type: q.Type}
		var from, to, since int64
		err := r.Scan(&from, &to, &since, &e.EventSeq, &e.Context)
		e.From, e.To, e.Since = ID(from)^v.salt, ID(to)^v.salt, fromUnixNanos(since)
		edges = append(edges, e)
		return err
	}, v.toRowID(endpoint), q.Type, v.asOfNanos, q.ExcludeContext, cmp.Or(q.Limit, math.MaxInt))
	return edges
}
