package forgetest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
)

// FormatPushEvent returns the webhook body for a push to p. Its clone URL is invalid, because nothing may use it.
func (p *PullRequest) FormatPushEvent(head string) string {
	if p.Kind == "gitlab" {
		return fmt.Sprintf(`{"object_kind": "merge_request", "project": {"path_with_namespace": %q, "git_http_url": "/nowhere"},
			"object_attributes": {"iid": %d, "action": "update", "oldrev": "0", "last_commit": {"id": %q}}}`, p.Name, p.Number, head)
	}
	action := map[string]string{"github": "synchronize", "gitea": "synchronized"}[p.Kind]
	return fmt.Sprintf(`{"action": %q, "repository": {"full_name": %q, "clone_url": "/nowhere"}, "pull_request": {"number": %d, "head": {"sha": %q}}}`, action, p.Name, p.Number, head)
}

// FormatCommentEvent returns the webhook body for a comment on p.
func (p *PullRequest) FormatCommentEvent(text string) string {
	if p.Kind == "gitlab" {
		return fmt.Sprintf(`{"object_kind": "note", "project": {"path_with_namespace": %q}, "object_attributes": {"note": %q}, "merge_request": {"iid": %d}}`, p.Name, text, p.Number)
	}
	return fmt.Sprintf(`{"action": "created", "repository": {"full_name": %q}, "issue": {"number": %d, "pull_request": {}}, "comment": {"body": %q}}`, p.Name, p.Number, text)
}

// SignWebhook returns the headers that the server would send with body.
func (s *Server) SignWebhook(body, secret string) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	h := http.Header{"X-Github-Event": {"pull_request"}, "X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))}}
	switch s.Kind {
	case "gitlab":
		return http.Header{"X-Gitlab-Event": {"Merge Request Hook"}, "X-Gitlab-Token": {secret}}
	case "gitea":
		h["X-Gitea-Event"], h["X-Gitea-Signature"] = []string{"pull_request"}, []string{fmt.Sprintf("%x", mac.Sum(nil))}
	}
	return h
}
