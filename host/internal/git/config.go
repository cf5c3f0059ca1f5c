package git

import (
	"context"
	"slices"
	"strings"
)

// checkoutConfigPattern matches the keys of checkoutConfig.
const checkoutConfigPattern = `^(filter\..+\.(clean|smudge|process)|core\.(autocrlf|eol)|lfs\.storage|remote\..+\.promisor|extensions\.partialclone)$`

// checkoutConfig holds the user's git settings that determine how objects become files, by key.
type checkoutConfig map[string]string

func (r *Repo) readCheckoutConfig(ctx context.Context) (checkoutConfig, error) {
	out, err := r.runQuery(ctx, "config", "-z", "--get-regexp", checkoutConfigPattern)
	config := checkoutConfig{}
	for _, record := range splitRecords(out) {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		config[key] = value
	}
	return config, err
}

func (c checkoutConfig) isEnabled(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(c[key]))
}

func (c checkoutConfig) isPartialClone() bool {
	for key := range c {
		if (strings.HasPrefix(key, "remote.") || key == "extensions.partialclone") && c.isEnabled(key) {
			return true
		}
	}
	return false
}

func (c checkoutConfig) hasFilter(name string) bool {
	return c["filter."+name+".clean"] != "" || c.hasSmudgeCommand(name)
}

func (c checkoutConfig) hasSmudgeCommand(name string) bool {
	return c["filter."+name+".smudge"]+c["filter."+name+".process"] != ""
}
