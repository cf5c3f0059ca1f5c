package forgetest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// StartGitHub starts a fake server for GitHub Enterprise Server.
func StartGitHub(t testing.TB) *Server {
	s, server := newFakeServer(t, "github")
	addRoute := func(method, path string, handler func(*apiRequest) any) {
		s.handleRoute(method+" /api/v3/repos/"+Bot+"/{repo}/"+path, handler)
	}
	addRoute("GET", "pulls/{number}", func(c *apiRequest) any {
		return jsonObject{"title": c.pullRequest.title, "state": "open",
			"head": jsonObject{"ref": c.pullRequest.branch, "sha": c.pullRequest.resolveHead()}, "base": jsonObject{"ref": "main", "sha": c.pullRequest.resolveBranch("main")}}
	})
	addRoute("GET", "collaborators/{user}/permission", func(c *apiRequest) any {
		return jsonObject{"permission": map[string]string{Bot: "admin", Writer: "write", Reader: "read"}[c.PathValue("user")]}
	})
	addRoute("POST", "statuses/{sha}", func(c *apiRequest) any { return s.setStatus(c, "context", "success", "failure", "error") })
	addRoute("POST", "issues/{number}/comments", func(c *apiRequest) any {
		return s.storeComment(c.pullRequest, Comment{Author: c.user, Body: c.body.Get("body").Str})
	})
	addRoute("POST", "pulls/{number}/comments", s.addGitHubComment)
	for list, isInline := range map[string]bool{"issues": false, "pulls": true} {
		addRoute("GET", list+"/{number}/comments", func(c *apiRequest) any { return c.paginateList(listGitHubComments(c.pullRequest, isInline)) })
		for method, handler := range map[string]func(*apiRequest) any{"PATCH": editComment, "DELETE": deleteComment} {
			addRoute(method, list+"/comments/{id}", func(c *apiRequest) any {
				if c.comment.Line > 0 != isInline {
					return http.StatusNotFound
				}
				return handler(c)
			})
		}
	}
	s.handleRoute("POST /api/graphql", s.handleGraphQL)
	return server
}

func listGitHubComments(p *fakePullRequest, isInline bool) (list []jsonObject) {
	for _, c := range p.comments {
		if c.Line > 0 == isInline {
			list = append(list, jsonObject{"id": c.ID, "node_id": fmt.Sprint("C", c.ID), "in_reply_to_id": c.ParentID, "body": c.Body, "user": jsonObject{"login": c.Author, "type": "User"}})
		}
	}
	return list
}

func (s *fakeServer) addGitHubComment(c *apiRequest) any {
	comment := Comment{Author: c.user, Body: c.body.Get("body").Str, Path: c.body.Get("path").Str, Line: int(c.body.Get("line").Int()), StartLine: int(c.body.Get("start_line").Int())}
	end, ok := c.pullRequest.findDiffLine(comment.Path, comment.Line)
	if comment.StartLine > 0 {
		start, found := c.pullRequest.findDiffLine(comment.Path, comment.StartLine)
		ok = ok && found && start.hunkIndex == end.hunkIndex && comment.StartLine < comment.Line && c.body.Get("start_side").Str == "RIGHT"
	}
	if !ok || c.body.Get("commit_id").Str != c.pullRequest.resolveHead() {
		return http.StatusUnprocessableEntity
	}
	return s.storeComment(c.pullRequest, comment)
}

func (s *fakeServer) handleGraphQL(c *apiRequest) any {
	query, variables := c.body.Get("query").Str, c.body.Get("variables")
	switch {
	case strings.Contains(query, "viewer"):
		return jsonObject{"data": jsonObject{"viewer": jsonObject{"login": c.user}}}
	case strings.Contains(query, "reviewThreads"):
		var threads []jsonObject
		for _, comment := range s.pullRequestsByRepo[Bot+"/"+variables.Get("repo").Str][variables.Get("number").Int()-1].comments {
			if comment.Line > 0 && comment.ParentID == 0 {
				threads = append(threads, jsonObject{"id": fmt.Sprint("T", comment.ID), "comments": jsonObject{"nodes": []jsonObject{{"id": fmt.Sprint("C", comment.ID)}}}})
			}
		}
		from := int(variables.Get("after").Int())
		to := min(len(threads), from+pageSize)
		page := jsonObject{"nodes": threads[from:to], "pageInfo": jsonObject{"hasNextPage": to < len(threads), "endCursor": fmt.Sprint(to)}}
		return jsonObject{"data": jsonObject{"repository": jsonObject{"pullRequest": jsonObject{"reviewThreads": page}}}}
	}
	for _, pulls := range s.pullRequestsByRepo {
		for _, p := range pulls {
			for _, comment := range p.comments {
				if variables.Get("id").Str == fmt.Sprint("T", comment.ID) {
					comment.IsResolved = strings.Contains(query, " resolveReviewThread(")
					return jsonObject{"data": jsonObject{}}
				}
			}
		}
	}
	return jsonObject{"errors": []jsonObject{{"message": "Could not resolve to a node"}}}
}
