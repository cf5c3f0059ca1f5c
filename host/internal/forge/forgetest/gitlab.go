package forgetest

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
)

// StartGitLab starts a fake server for GitLab.
func StartGitLab(t testing.TB) *Server {
	s, server := newFakeServer(t, "gitlab")
	const project, request = " /api/v4/projects/{repo}/", " /api/v4/projects/{repo}/merge_requests/{number}"
	s.handleRoute("GET /api/v4/user", func(c *apiRequest) any { return formatGitLabUser(c.user) })
	s.handleRoute("GET"+project+"members/all/{user}", func(c *apiRequest) any {
		return jsonObject{"access_level": map[string]int{"1": 40, "2": 30, "3": 20}[c.PathValue("user")]}
	})
	s.handleRoute("POST"+project+"statuses/{sha}", func(c *apiRequest) any { return s.setStatus(c, "name", "success", "failed") })
	s.handleRoute("GET"+request, func(c *apiRequest) any {
		return jsonObject{"title": c.pullRequest.title, "state": "opened", "sha": c.pullRequest.resolveHead(), "source_branch": c.pullRequest.branch, "target_branch": "main", "diff_refs": buildDiffRefs(c.pullRequest)}
	})
	s.handleRoute("GET"+request+"/discussions", func(c *apiRequest) any { return c.paginateList(listDiscussions(c.pullRequest)) })
	s.handleRoute("POST"+request+"/discussions", s.addDiscussion)
	s.handleRoute("PUT"+request+"/discussions/{id}", func(c *apiRequest) any {
		c.comment.IsResolved = c.body.Get("resolved").Bool()
		return jsonObject{}
	})
	s.handleRoute("POST"+request+"/notes", func(c *apiRequest) any {
		return s.storeComment(c.pullRequest, Comment{Author: c.user, Body: c.body.Get("body").Str})
	})
	s.handleRoute("PUT"+request+"/notes/{id}", editComment)
	s.handleRoute("DELETE"+request+"/notes/{id}", deleteComment)
	return server
}

func formatGitLabUser(name string) jsonObject {
	return jsonObject{"id": slices.Index(users, name) + 1, "username": name}
}

func buildDiffRefs(p *fakePullRequest) jsonObject {
	return jsonObject{"base_sha": p.runCachedGit("merge-base", p.resolveBranch("main"), p.resolveHead()), "start_sha": p.resolveBranch("main"), "head_sha": p.resolveHead()}
}

func listDiscussions(p *fakePullRequest) (list []jsonObject) {
	for _, first := range p.comments {
		var notes []jsonObject
		for _, c := range p.comments {
			if c == first || c.ParentID == first.ID {
				notes = append(notes, jsonObject{"id": c.ID, "body": c.Body, "author": formatGitLabUser(c.Author)})
			}
		}
		if first.ParentID == 0 {
			list = append(list, jsonObject{"id": fmt.Sprint(first.ID), "notes": notes})
		}
	}
	return list
}

// addDiscussion requires both paths, and both line numbers unless the line was added.
func (s *fakeServer) addDiscussion(c *apiRequest) any {
	position := c.body.Get("position")
	comment := Comment{Author: c.user, Body: c.body.Get("body").Str, Path: position.Get("new_path").Str, Line: int(position.Get("new_line").Int())}
	line, ok := c.pullRequest.findDiffLine(comment.Path, comment.Line)
	for key, commit := range buildDiffRefs(c.pullRequest) {
		ok = ok && position.Get(key).Str == commit
	}
	if !ok || position.Get("position_type").Str != "text" || position.Get("old_path").Str != line.basePath || int(position.Get("old_line").Int()) != line.baseLine {
		return http.StatusBadRequest
	}
	return s.storeComment(c.pullRequest, comment)
}
