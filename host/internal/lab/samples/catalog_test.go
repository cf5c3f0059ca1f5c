package samples

import (
	"slices"
	"testing"
)

func TestCatalogListsEverySample(t *testing.T) {
	var described []string
	for _, s := range ListSamples() {
		if s.Title != "" && s.Description != "" && s.Subject != "" {
			described = append(described, s.Name)
		}
	}
	if slices.Sort(described); !slices.Equal(described, ListNames()) {
		t.Fatalf("catalog.yaml describes %v, and the samples are %v", described, ListNames())
	}
}
