package store_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk/pgtest"
)

func TestPostgreSQL(t *testing.T) {
	server := pgtest.Start(t)
	config := store.Config{StoreURL: server.URL}
	assertOpenFails := func(t *testing.T, url, expected string) {
		_, err := openStore(t, store.Config{StoreURL: url}, "", 1)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), server.Password) {
			t.Errorf("got %v; expected %q and no password", err, expected)
		}
	}
	t.Run("read-only replica", func(t *testing.T) {
		assertOpenFails(t, server.URL+"?default_transaction_read_only=on", "the primary server")
	})
	t.Run("concurrent creation and upgrade", func(t *testing.T) { createConcurrentlyAndUpgrade(t, config, "") })
	t.Run("open errors", func(t *testing.T) {
		assertOpenFails(t, server.URL, "newer version")
		assertOpenFails(t, server.URL+"2", "create the database")
		assertOpenFails(t, strings.Replace(server.URL, "@", "2@", 1), "rejected authentication")
		assertOpenFails(t, server.URL+"?sslmode=maybe&sslpassword="+server.Password, "sslmode")
	})
	t.Run("crash recovery", func(t *testing.T) {
		openAndInsertNote(t, config, "", 2)
		server.Crash()
		assertOpenFails(t, server.URL, "cannot be reached")
		server.Resume()
		assertNoteCount(t, openAndInsertNote(t, config, "", 2), 15)
	})
	// The engine libraries cannot import pgtest, so their tests receive the URL in an environment variable.
	t.Run("engine test suites", func(t *testing.T) {
		tests := exec.Command("go", "test", "-count=1", "../../../hmem", "../../../worldmodel")
		tests.Env = append(os.Environ(), "PROVEN_TEST_POSTGRES="+server.URL)
		if out, err := tests.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	})
}
