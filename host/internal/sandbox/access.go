package sandbox

import (
	"cmp"
	"maps"
	"slices"
)

// AccessKind is what a command asked of a path, an address or a variable.
type AccessKind uint8

// The access kinds. A failed access counts, since its result depends on the absence of a file.
const (
	// AccessLookup depends only on a path's existence and type.
	AccessLookup AccessKind = iota
	// AccessStat is a lookup of a path that the command never opened, so the file's size may be what it needed.
	AccessStat
	// AccessOpen depends on a file's content, a directory's names or a symbolic link's target.
	AccessOpen
	// AccessExecute depends on a program's content.
	AccessExecute
	// AccessMove is a rename or a link, and depends on everything below the path.
	AccessMove
	// AccessGlob depends on the files in the directory Name that match Include and not Exclude. Only the host adds one.
	AccessGlob
	// AccessConnect names host:port, or the path of a Unix socket.
	AccessConnect
	// AccessVariable names an environment variable that a hook inside the command reported.
	AccessVariable
	// AccessState names a setting or a global of the process that, by a hook's report, the tests left changed.
	AccessState
)

// Access is one thing that a command asked for. A path inside the tree is relative to it.
type Access struct {
	Kind                   AccessKind
	Name, Include, Exclude string
	// IsHidden marks a path outside the tree at which the sandbox does not show the host's file read-only.
	IsHidden bool
}

// IsPath reports whether a names a file or a directory.
func (a Access) IsPath() bool { return a.Kind <= AccessGlob }

// IsRead reports whether a got the content of a path.
func (a Access) IsRead() bool { return a.Kind == AccessOpen || a.Kind == AccessExecute }

// The reserved labels. Any other label is the path of a test unit or a source file in the tree.
const (
	// LabelShared marks an input of every unit.
	LabelShared = ""
	// LabelIgnored marks an input of no unit, such as the search for test files.
	LabelIgnored = "/ignored"
	// LabelLoader marks an input of every unit, unless the inputs of some unit include its path.
	LabelLoader = "/loader"
	// LabelPresent repeats the accesses, in the tree or hidden, to paths that existed when the command ended. It is an input of no unit.
	LabelPresent = "/present"
)

// AccessLog holds the distinct accesses made under each label. Code in the sandbox sets labels by looking up a marker:
//
//	/.proven/process/LABEL  labels the process, and the children that it starts afterwards
//	/.proven/next/LABEL     labels the calling thread's next access
//	/.proven/variable/NAME  records an AccessVariable
//	/.proven/state/NAME     records an AccessState
//
// LABEL is empty, "ignored", "loader" or an absolute path in the tree. Opening a
// path that is also a label makes that label's accesses inputs of the opener.
type AccessLog map[string]map[Access]bool

// AddAccess records access under label.
func (l AccessLog) AddAccess(label string, access Access) {
	if l[label] == nil {
		l[label] = map[Access]bool{}
	}
	l[label][access] = true
}

// ListAll returns every access, whatever its label.
func (l AccessLog) ListAll() []Access {
	all := map[Access]bool{}
	for _, accesses := range l {
		maps.Copy(all, accesses)
	}
	return sortAccesses(all)
}

// ListInputs returns the accesses on which unit depends.
func (l AccessLog) ListInputs(unit string) []Access {
	shared, byUnit := l.GroupInputs([]string{unit})
	return append(shared, byUnit[unit]...)
}

// GroupInputs returns the accesses on which all of units depend, and the further ones of each.
func (l AccessLog) GroupInputs(units []string) (shared []Access, byUnit map[string][]Access) {
	sharedSet, unitSets, claimedPaths := map[Access]bool{}, map[string]map[Access]bool{}, map[string]bool{}
	for _, unit := range units {
		unitSets[unit] = map[Access]bool{}
		l.addReachable(unitSets[unit], l[unit])
		for access := range unitSets[unit] {
			claimedPaths[access.Name] = claimedPaths[access.Name] || access.IsRead()
		}
	}
	unclaimed := maps.Clone(l[LabelLoader])
	maps.DeleteFunc(unclaimed, func(access Access, _ bool) bool { return claimedPaths[access.Name] })
	l.addReachable(sharedSet, l[LabelShared])
	l.addReachable(sharedSet, unclaimed)
	byUnit = map[string][]Access{}
	for unit, accesses := range unitSets {
		maps.DeleteFunc(accesses, func(access Access, _ bool) bool { return sharedSet[access] })
		byUnit[unit] = sortAccesses(accesses)
	}
	return sortAccesses(sharedSet), byUnit
}

// addReachable adds accesses to reached, and transitively those of each label that they open.
func (l AccessLog) addReachable(reached, accesses map[Access]bool) {
	for access := range accesses {
		if reached[access] {
			continue
		}
		reached[access] = true
		if access.Kind == AccessOpen {
			l.addReachable(reached, l[access.Name])
		}
	}
}

func sortAccesses(accesses map[Access]bool) []Access {
	return slices.SortedFunc(maps.Keys(accesses), func(a, b Access) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Include, b.Include), cmp.Compare(a.Exclude, b.Exclude))
	})
}
