package sandbox

import (
	"reflect"
	"testing"
)

func TestGroupInputsFollowsOpenedLabels(t *testing.T) {
	log := AccessLog{}
	for label, names := range map[string][]string{
		"a_test": {"a_test", "a"}, "a": {"b"}, "b": {"a", "data"}, "c_test": {"c_test", "helper"},
		"setup": {"helper"}, "helper": {"setup"}, LabelLoader: {"a_test", "a", "b", "c_test", "config"}, LabelShared: {"setup"}, LabelIgnored: {"crawled"},
	} {
		for _, name := range names {
			log.AddAccess(label, Access{Kind: AccessOpen, Name: name})
		}
	}
	shared, byUnit := log.GroupInputs([]string{"a_test", "c_test"})
	byUnit[""] = shared
	actual := map[string][]string{}
	for unit, accesses := range byUnit {
		for _, access := range accesses {
			actual[unit] = append(actual[unit], access.Name)
		}
	}
	expected := map[string][]string{"": {"config", "helper", "setup"}, "a_test": {"a", "a_test", "b", "data"}, "c_test": {"c_test"}}
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("inputs are %v, expected %v", actual, expected)
	}
}
