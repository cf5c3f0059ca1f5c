package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ossf/osv-schema/bindings/go/osvschema"
	"golang.org/x/sync/errgroup"
	"osv.dev/bindings/go/api"
	"osv.dev/bindings/go/osvdev"
	"osv.dev/bindings/go/osvdevexperimental"
)

// queryAPI returns the records that the OSV service at a.APIURL matches to deps.
func (a *analyzer) queryAPI(ctx context.Context, ecosystem string, deps []dependency) ([]*osvRecord, error) {
	client := osvdev.DefaultClient()
	client.BaseHostURL = strings.TrimSuffix(a.APIURL, "/")
	var queries []*api.Query
	for _, d := range deps {
		queries = append(queries, &api.Query{Param: &api.Query_Version{Version: d.Version}, Package: &osvschema.Package{Name: d.Name, Ecosystem: ecosystem}})
	}
	resp, err := osvdevexperimental.BatchQueryPaging(ctx, client, queries)
	if err == nil && len(resp.Results) != len(queries) {
		err = fmt.Errorf("the response has %d results for %d queries", len(resp.Results), len(queries))
	}
	if err != nil {
		return nil, fmt.Errorf("querying the OSV service: %w", err)
	}
	ids := map[string]bool{}
	for _, result := range resp.Results {
		for _, r := range result.Vulns {
			ids[r.Id] = true
		}
	}
	return fetchRecords(ctx, client, slices.Collect(maps.Keys(ids)))
}

func fetchRecords(ctx context.Context, client *osvdev.OSVClient, ids []string) ([]*osvRecord, error) {
	records := make([]*osvRecord, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, id := range ids {
		group.Go(func() (err error) {
			records[i], err = client.GetVulnByID(ctx, id)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("fetching records from the OSV service: %w", err)
	}
	return records, nil
}
