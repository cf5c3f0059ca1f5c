package golang

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

const (
	// labelFlag starts each test binary under the label of its package's directory.
	labelFlag = `-exec=sh -c 'test -e "/.proven/process/$PWD"; exec "$0" "$@"'`
	// nativeExtensions are those of the files that the go command passes to a native compiler or the linker.
	nativeExtensions = "s,S,sx,c,cc,cpp,cxx,h,hh,hpp,hxx,m,f,f90,syso,swig,swigcxx"
)

// builtPackage is a package, or a test variant of one, as `go list -deps -test` describes it.
type builtPackage struct {
	Dir, ImportPath, Name                                string
	Imports, CgoFiles, SFiles                            []string
	EmbedPatterns, TestEmbedPatterns, XTestEmbedPatterns []string
	DepOnly                                              bool
}

// listBuildInputs returns, labelled by unit, the files from which the go command builds the test binaries of selection.
// The build cache hides those from a recording. It returns nil if they are unknown.
func listBuildInputs(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) sandbox.AccessLog {
	args := []string{"list", "-e", "-deps", "-test", "-json=Dir,ImportPath,Name,Imports,CgoFiles,SFiles,EmbedPatterns,TestEmbedPatterns,XTestEmbedPatterns,DepOnly,Error"}
	commandResult, err := RunGo(ctx, snapshot, execution.Command{Mode: execution.ModeCompile, Dir: selection.Dir, Args: append(args, buildPackageArgs(selection)...)})
	if err != nil || commandResult.ExitCode != 0 {
		return nil
	}
	log := sandbox.AccessLog{}
	log.AddAccess(sandbox.LabelShared, sandbox.Access{Kind: sandbox.AccessGlob, Name: ".", Include: "**/{go.mod,go.sum,go.work,go.work.sum,modules.txt}"})
	if root, _ := findWorkspace(snapshot, selection.Dir); root != "" { // git may ignore this file
		log.AddAccess(sandbox.LabelShared, sandbox.Access{Kind: sandbox.AccessOpen, Name: path.Join(root, "go.work")})
	}
	for decoder := json.NewDecoder(strings.NewReader(commandResult.Stdout)); decoder.More(); {
		var p builtPackage
		if decoder.Decode(&p) != nil {
			return nil
		}
		if p.Dir = path.Dir(snapshot.RelativizePaths(p.Dir + "/x")); !path.IsAbs(p.Dir) {
			p.addInputs(log)
		}
	}
	return log
}

// addInputs adds p's files and imports to log, under a label of p's import path.
func (p builtPackage) addInputs(log sandbox.AccessLog) {
	// The label is no path of the tree, and so is no input itself.
	newLink := func(importPath string) sandbox.Access {
		return sandbox.Access{Kind: sandbox.AccessOpen, Name: "/go-package/" + importPath, IsHidden: true}
	}
	label := newLink(p.ImportPath).Name
	log.AddAccess(label, sandbox.Access{Kind: sandbox.AccessGlob, Name: p.Dir, Include: "*.{go," + nativeExtensions + "}", Exclude: "*_test.go"})
	for _, imported := range p.Imports {
		log.AddAccess(label, newLink(imported))
	}
	addEmbeddedFiles(log, label, p.Dir, p.EmbedPatterns)
	if len(p.CgoFiles)+len(p.SFiles) > 0 { // native code can include or link a file of any directory
		log.AddAccess(label, sandbox.Access{Kind: sandbox.AccessGlob, Name: ".", Include: "**/*.{inc,def,a,o,so," + nativeExtensions + "}"})
	}
	if !p.DepOnly { // a selected package, a test variant of one, or the main package of its tests
		log.AddAccess(p.Dir, newLink(p.ImportPath))
		log.AddAccess(p.Dir, sandbox.Access{Kind: sandbox.AccessGlob, Name: p.Dir, Include: "*_test.go"})
		addEmbeddedFiles(log, p.Dir, p.Dir, slices.Concat(p.TestEmbedPatterns, p.XTestEmbedPatterns))
	}
}

func addEmbeddedFiles(log sandbox.AccessLog, label, dir string, patterns []string) {
	for _, pattern := range patterns {
		pattern = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(pattern, "all:"))
		log.AddAccess(label, sandbox.Access{Kind: sandbox.AccessGlob, Name: dir, Include: pattern})
		log.AddAccess(label, sandbox.Access{Kind: sandbox.AccessGlob, Name: dir, Include: pattern + "/**"})
	}
}
