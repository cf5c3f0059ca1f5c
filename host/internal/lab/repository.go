package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/trace"
	"github.com/proven/proven/sdk"
)

// maxRows is the maximum number of rows that a page requests from a store.
const maxRows = 200

// storeClient queries the engines' stores for one repository.
type storeClient struct {
	review.Request
	Repository, actor string
}

func newStoreClient(ctx context.Context, s *review.Session) (*storeClient, error) {
	id, err := s.Repo.ID()
	return &storeClient{s.Request, id, s.Repo.ReadUserIdentity(ctx)}, err
}

// runCommand runs a subcommand of `proven memory` or `proven world`, and decodes its JSON output
// into target. The engine process lives only for the call, so an idle lab keeps no store open.
func (store *storeClient) runCommand(ctx context.Context, engine string, target any, command string, args ...string) error {
	plugins := pluginhost.Start(ctx, store.Settings, store.StateDir, store.Log, engine)
	defer plugins.Close()
	req := &sdk.CommandRequest{Repository: sdk.Text(store.Repository), Actor: sdk.Text(store.actor), Name: command, Json: true,
		Options: map[string]string{"limit": fmt.Sprint(maxRows)}}
	for _, arg := range args {
		req.Args = append(req.Args, []byte(arg))
	}
	output, err := plugins.RunCommand(ctx, engine, req)
	if errors.Is(err, pluginhost.ErrEngineDisabled) {
		return httpError{http.StatusConflict, fmt.Sprintf("this page needs the engine %s, which is disabled in your settings; see `proven engines`", engine)}
	} else if err != nil {
		return err
	}
	return json.Unmarshal(output, target)
}

// withRepository adapts handle, the handler of a page about the repository that the lab was started in.
func (l *Lab) withRepository(handle func(*http.Request, *storeClient) (response, error)) viewHandler {
	return func(r *http.Request) (response, error) {
		s, err := review.OpenSession(r.Context(), l.baseRequest)
		if errors.Is(err, git.ErrNoRepository) {
			return response{}, httpError{http.StatusConflict, "this page needs a git repository; start `proven lab` inside one"}
		} else if err != nil {
			return response{}, err
		}
		defer s.Close()
		store, err := newStoreClient(r.Context(), s)
		if err != nil {
			return response{}, err
		}
		store.Dir = s.Repo.Root
		return handle(r, store)
	}
}

// rowPage is one page of rows from a store.
type rowPage[Row any] struct {
	*storeClient
	Rows []Row
}

func (l rowPage[Row]) RepositoryName() string { return filepath.Base(l.Dir) }

// IsTruncated reports whether the store may have more than maxRows rows.
func (l rowPage[Row]) IsTruncated() bool { return len(l.Rows) == maxRows }

func listRows[Row any](r *http.Request, store *storeClient, engine, command string) (rowPage[Row], error) {
	l := rowPage[Row]{storeClient: store}
	err := store.runCommand(r.Context(), engine, &l.Rows, command)
	return l, err
}

// reviewRow is one row in the JSON output of `proven world reviews`.
type reviewRow struct {
	ID, Branch, Head, Class, Status string
	Time                            time.Time
	Files                           int
	Outcomes                        map[string]int
	Standards                       map[string]float64
}

func handleReviews(r *http.Request, store *storeClient) (response, error) {
	l, err := listRows[reviewRow](r, store, pluginhost.WorldModel, "reviews")
	return response{templateName: "reviews", data: l}, err
}

// handleSavedReview shows a saved trace, in which secrets are masked. A trace does not
// contain the diff.
func handleSavedReview(r *http.Request, store *storeClient) (response, error) {
	saved, err := trace.Read(store.StateDir.TraceDir(store.Repository), r.PathValue("id"))
	if errors.Is(err, fs.ErrNotExist) {
		return response{}, httpError{http.StatusNotFound, "this machine has no trace of that review: it ran elsewhere, or `proven clean` or the size limit removed it"}
	} else if err != nil {
		return response{}, err
	}
	restoreDiagnostics(saved.Result)
	return response{templateName: "review", data: summarizeRun(sampleRun{SavedTrace: *saved, IsDone: true})}, nil
}

// restoreDiagnostics derives r.Diagnostics, without codes, for a trace that stores only their messages.
func restoreDiagnostics(r *result.Result) {
	for _, message := range r.Notices[min(len(r.Diagnostics), len(r.Notices)):] {
		d := result.Diagnostic{Level: result.LevelNotice, Message: message}
		if slices.Contains(r.Incomplete, message) {
			d.Level = result.LevelIncomplete
		}
		r.Diagnostics = append(r.Diagnostics, d)
	}
}

func handleHotspots(r *http.Request, store *storeClient) (response, error) {
	type hotspotRow struct {
		Path            string
		Proved, Changes int
		LastChanged     time.Time `json:"last_changed"`
	}
	l, err := listRows[hotspotRow](r, store, pluginhost.WorldModel, "hotspots")
	return response{templateName: "hotspots", data: l}, err
}

// memory is one record in the JSON output of `proven memory list`.
type memory struct {
	ID, Kind, Content, Source string
	Created                   time.Time
	Confidence                float64
	Details                   map[string]string
	SupersededBy              string   `json:"superseded_by"`
	DerivedFrom               []string `json:"derived_from"`
}

type memoryPage struct {
	rowPage[memory]
	// Action is the subcommand that this request ran, and ID is its argument.
	Action, ID string
	Proposals  []memory
}

// handleMemories runs the action in the path of r, if there is one, and then lists the memories.
func handleMemories(r *http.Request, store *storeClient) (_ response, err error) {
	p := memoryPage{Action: r.PathValue("action"), ID: r.PostFormValue("id")}
	if slices.Contains([]string{"forget", "restore", "approve", "reject"}, p.Action) {
		err = store.runCommand(r.Context(), pluginhost.HMEM, new(any), p.Action, p.ID)
	} else if p.Action != "dream" && p.Action != "" {
		err = httpError{http.StatusNotFound, "unsupported memory action; see `proven memory --help`"}
	}
	if err == nil && slices.Contains([]string{"dream", "approve", "reject"}, p.Action) {
		err = store.runCommand(r.Context(), pluginhost.HMEM, &p.Proposals, "dream")
	}
	if err == nil {
		p.rowPage, err = listRows[memory](r, store, pluginhost.HMEM, "list")
	}
	return response{templateName: "memory", data: p}, err
}
