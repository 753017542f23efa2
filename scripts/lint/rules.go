//go:build ruleguard

// Package lint has the rules of style that golangci-lint checks beyond those of its own linters.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// A header may declare variables for its own condition, and do nothing else. The check initClause finds the statements
// that are not assignments.
func assignmentInHeader(m dsl.Matcher) {
	m.Match(`$*_ = $*_`, `$_ += $_`, `$_ -= $_`).
		Where(m["$$"].Node.Parent().Is("IfStmt") || m["$$"].Node.Parent().Is("SwitchStmt")).
		Report("put the assignment on a line of its own")
}

func andMeetsOr(m dsl.Matcher) {
	m.Match(`$_ && $_ || $_`, `$_ || $_ && $_`).Report("put brackets where && meets ||")
}
