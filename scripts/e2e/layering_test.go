package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// list returns the words that a go list template gives for each package.
func list(t *testing.T, template string, patterns ...string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list", "-f", "{{.ImportPath}}\t" + template}, patterns...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Split(strings.TrimSpace(line), "\t")
		packages[words[0]] = words[1:]
	}
	return packages
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

var pure = []string{"patchwork/topology/...", "patchwork/learner/...", "patchwork/gossip/..."}

func TestThePureLayersImportNoWorld(t *testing.T) {
	for name, imports := range list(t, `{{join .Imports "\t"}}`, pure...) {
		for _, path := range imports {
			impure := within(path, "patchwork") && !within(path, "patchwork/topology", "patchwork/learner", "patchwork/gossip", "patchwork/internal/floats",
				"patchwork/internal/readings")
			if impure || within(path, "os", "net", "syscall", "io/fs", "crypto/rand") || path == "math/rand" {
				t.Errorf("%s imports %s", name, path)
			}
		}
	}
}

func TestThePureLayersReadNoClockAndNoGlobalRandomness(t *testing.T) {
	allowed := map[string][]string{
		"time": {"Duration", "Millisecond", "Second"},
		"rand": {"Rand", "New", "NewPCG", "PCG"},
	}
	for _, paths := range list(t, `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\t"}}{{end}}`, pure...) {
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if use, ok := node.(*ast.SelectorExpr); ok {
					if from, ok := use.X.(*ast.Ident); ok && allowed[from.Name] != nil && !slices.Contains(allowed[from.Name], use.Sel.Name) {
						t.Errorf("%s uses %s.%s", path, from.Name, use.Sel.Name)
					}
				}
			}
		}
	}
}

func TestOnlyP2PImportsLibp2p(t *testing.T) {
	for name, imports := range list(t, `{{join .Imports "\t"}}`, "patchwork/...") {
		for _, path := range imports {
			if within(path, "github.com/libp2p") && !within(name, "patchwork/p2p") {
				t.Errorf("%s imports %s", name, path)
			}
		}
	}
}

func TestTheSensorsBinaryStaysLean(t *testing.T) {
	for _, path := range list(t, `{{join .Deps "\t"}}`, "patchwork/cmd/patchworkd")["patchwork/cmd/patchworkd"] {
		if within(path, "patchwork/dataset/sample", "patchwork/lab", "patchwork/sink",
			"gonum.org/v1/plot", "github.com/pion", "github.com/xuri") {
			t.Errorf("patchworkd links %s", path)
		}
	}
}
