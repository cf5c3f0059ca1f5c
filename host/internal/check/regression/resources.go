package regression

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/sandbox"
)

// resourceKind says how sandbox_allow grants a resource.
type resourceKind int

const (
	variableResource resourceKind = iota
	// ignoredPathResource is a path in the repository that git ignores, and hostPathResource one outside it.
	ignoredPathResource
	hostPathResource
	// serviceResource is a loopback address on which the host listens, and networkResource any other address.
	serviceResource
	networkResource
)

// resource is something that the host has and the sandbox withholds. Its name is never a variable's value.
type resource struct {
	kind resourceKind
	name string
}

const dnsPort = 53

//go:embed ambient_variables.txt
var ambientVariablesText string

var ambientVariables = execution.ParseLists(ambientVariablesText)

// hostResources decides which of a run's accesses would have had another result outside the sandbox.
type hostResources struct {
	check.Comparison
	// listIgnoredPaths returns the checkout's ignored files, and the directories that hold only such files.
	listIgnoredPaths func() []string
	listListeners    func() []netip.AddrPort
}

func newHostResources(ctx context.Context, c check.Comparison) *hostResources {
	return &hostResources{Comparison: c, listListeners: sync.OnceValue(readListeners), listIgnoredPaths: sync.OnceValue(func() []string {
		output, _ := c.Change.Repo.Run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") // with no list, no path is excused
		return lang.ListDistinctKeys(strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), path.Clean)
	})}
}

// listWithheld returns, sorted, the resources that log asks for. The log is of a run on snapshot.
func (h *hostResources) listWithheld(snapshot *execution.Snapshot, log sandbox.AccessLog) (withheld []resource) {
	for _, access := range log.ListAll() {
		switch {
		case access.Kind == sandbox.AccessVariable && snapshot.IsVariableWithheld(access.Name):
			withheld = append(withheld, resource{variableResource, access.Name})
		case access.Kind == sandbox.AccessConnect && !filepath.IsAbs(access.Name):
			withheld = append(withheld, h.findWithheldAddress(snapshot, access.Name)...)
		case access.Kind == sandbox.AccessVariable || access.Kind == sandbox.AccessGlob || access.Kind == sandbox.AccessState:
		case log[sandbox.LabelPresent][access] && !snapshot.HasDirectory(access.Name): // the run had the path, or created it
		case filepath.IsAbs(access.Name):
			withheld = append(withheld, findWithheldHostPath(snapshot, access)...)
		case access.Kind == sandbox.AccessOpen && snapshot.HasDirectory(access.Name):
			withheld = append(withheld, h.listIgnoredData(snapshot, access.Name)...)
		case h.isIgnoredPathWithheld(snapshot, access.Name):
			withheld = append(withheld, resource{ignoredPathResource, access.Name})
		}
	}
	// A proxy or a certificate matters only to a test that connects to another machine.
	usesNetwork := slices.ContainsFunc(log.ListAll(), isRemoteConnection)
	withheld = slices.DeleteFunc(withheld, func(r resource) bool {
		return r.kind == variableResource && (isAmbientVariable(r.name, "session") || !usesNetwork && isAmbientVariable(r.name, "network"))
	})
	return sortResources(withheld)
}

func isAmbientVariable(name, list string) bool {
	return len(execution.FilterVariables([]string{strings.ToUpper(name) + "="}, ambientVariables[list])) > 0
}

func isRemoteConnection(access sandbox.Access) bool {
	address, err := netip.ParseAddrPort(access.Name)
	return access.Kind == sandbox.AccessConnect && err == nil && (!isLocalAddress(address.Addr()) || address.Port() == dnsPort)
}

func isLocalAddress(address netip.Addr) bool { return address.IsLoopback() || address.IsUnspecified() }

// findWithheldAddress returns the resource for a connection to name, if the sandbox blocks it and it could succeed on the host.
func (h *hostResources) findWithheldAddress(snapshot *execution.Snapshot, name string) []resource {
	address, err := netip.ParseAddrPort(name)
	switch {
	case err != nil || !snapshot.IsPortBlocked(address.Port()):
	case isLocalAddress(address.Addr()) && !hasListener(h.listListeners(), address):
	case address.Port() == dnsPort:
		return []resource{{networkResource, "a DNS server"}}
	case isLocalAddress(address.Addr()):
		return []resource{{serviceResource, name}}
	default:
		return []resource{{networkResource, name}}
	}
	return nil
}

// isIgnoredPathWithheld reports whether the checkout has name, git ignores it, and commands on snapshot do not see it.
func (h *hostResources) isIgnoredPathWithheld(snapshot *execution.Snapshot, name string) bool {
	contains := func(dir string) bool { return pathclass.IsWithin(dir, name) }
	isShown := func(dependency string) bool { return contains(dependency) || pathclass.IsWithin(name, dependency) }
	return slices.ContainsFunc(h.listIgnoredPaths(), contains) && snapshot.HasCheckoutPath(name) &&
		!snapshot.HasPath(name) && !slices.ContainsFunc(snapshot.ListDependencyPaths(), isShown) && !snapshot.IsToolCache(name)
}

// findWithheldHostPath returns the resource for an access outside the tree, if the host has the path and the sandbox hides it.
func findWithheldHostPath(snapshot *execution.Snapshot, access sandbox.Access) []resource {
	name := access.Name
	if !access.IsHidden || !snapshot.IsHostPathWithheld(name) {
		return nil
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, home+"/") {
		name = "~" + strings.TrimPrefix(name, home)
	}
	return []resource{{hostPathResource, name}}
}

// listIgnoredData returns the ignored entries of dir, which a test listed. It returns
// none for a directory of source code, which toolchains list and leave their output in.
func (h *hostResources) listIgnoredData(snapshot *execution.Snapshot, dir string) (withheld []resource) {
	for _, name := range h.listIgnoredPaths() {
		if path.Dir(name) == dir && path.Base(name)[0] != '.' && h.isIgnoredPathWithheld(snapshot, name) {
			withheld = append(withheld, resource{ignoredPathResource, name})
		}
	}
	if len(withheld) > 0 && (dir == "." || slices.ContainsFunc(snapshot.ListNames(dir), h.Runner.Info().IsSourceFile)) {
		return nil
	}
	return withheld
}

func sortResources(resources []resource) []resource {
	slices.SortFunc(resources, func(a, b resource) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name)) })
	return slices.Compact(resources)
}

func subtractResources(resources, removed []resource) []resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r resource) bool { return slices.Contains(removed, r) })
}

// removeNestedPaths drops each path that lies in another of resources.
func removeNestedPaths(resources []resource) []resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r resource) bool {
		return slices.ContainsFunc(resources, func(other resource) bool { return other.kind == r.kind && strings.HasPrefix(r.name, other.name+"/") })
	})
}

// describeWithheld returns the end of a sentence that names resources, and a sentence with the setting that allows them.
func describeWithheld(resources []resource) string {
	listNames := func(kinds ...resourceKind) (names []string) {
		for _, r := range resources {
			if slices.Contains(kinds, r.kind) {
				names = append(names, r.name)
			}
		}
		return names
	}
	var requests, settings []string
	if names := listNames(variableResource); len(names) > 0 {
		requests, settings = append(requests, "the variable "+result.FormatList(names)), append(settings, "add "+result.FormatList(names)+" to sandbox_allow.env")
	}
	if names := listNames(ignoredPathResource, hostPathResource); len(names) > 0 {
		requests, settings = append(requests, "the path "+result.FormatList(names)), append(settings, "add "+result.FormatList(names)+" to sandbox_allow.read_paths")
	}
	if names := listNames(serviceResource, networkResource); len(names) > 0 {
		requests, settings = append(requests, "a connection to "+result.FormatList(names)), append(settings, "set sandbox_allow.network to true")
	}
	return fmt.Sprintf("after asking for %s, which the sandbox withholds. In your operator settings, %s.", strings.Join(requests, " and "), strings.Join(settings, ", and "))
}
