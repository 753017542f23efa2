package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// list returns the words that a go list template gives for each package.
func list(t *testing.T, template string, patterns ...string) map[string][]string {
	t.Helper()
	args := append([]string{"list", "-f", "{{.ImportPath}}\t" + template}, patterns...)
	out, err := exec.Command("go", args...).Output()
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
	return slices.ContainsFunc(roots, func(root string) bool {
		return path == root || strings.HasPrefix(path, root+"/")
	})
}

var pure = []string{
	"patchwork/topology/...", "patchwork/learner/...", "patchwork/gossip/...",
	"patchwork/internal/floats", "patchwork/internal/readings",
}

// arrows says which of Patchwork's packages each part may import. A package goes by the longest path that it is within,
// and a name that ends in /... stands for a package and all below it.
var arrows = map[string][]string{
	"topology": nil,
	"p2p":      {"p2p/..."},
	"learner":  {"learner/...", "topology", "internal/floats", "internal/readings"},
	"dataset": {
		"dataset/...", "learner", "learner/forecast", "topology", "internal/readings", "internal/gapcode",
		"internal/plural",
	},
	"gossip/wire":     {"topology", "internal/floats"},
	"gossip":          {"gossip/wire", "topology", "internal/readings"},
	"gossip/memnet":   {"gossip", "gossip/wire", "topology"},
	"gossip/run":      {"gossip", "gossip/wire", "topology"},
	"gossip/average":  method,
	"gossip/relay":    method,
	"gossip/rows":     method,
	"gossip/lockstep": method,
	"manifest":        {"dataset/...", "gossip/wire", "learner", "learner/forecast", "topology", "internal/..."},
	"manifest/kit":    {"manifest", "dataset/...", "gossip/...", "learner/...", "topology", "internal/..."},
	"daemon": {
		"daemon/...", "manifest/...", "p2p", "gossip", "gossip/wire", "dataset/...", "learner", "topology",
		"learner/forecast", "internal/...",
	},
	"sink": {"sink/...", "manifest/...", "p2p", "gossip/...", "dataset/...", "learner/...", "topology", "internal/..."},
	"lab":  {"lab/...", "manifest/...", "gossip/...", "dataset/...", "learner/...", "topology", "internal/..."},
}

// method is what a method may import, which leaves out the other methods.
var method = []string{
	"gossip", "gossip/wire", "gossip/run", "gossip/average", "learner/...", "topology", "internal/readings",
}

func TestImportsFollowTheArrows(t *testing.T) {
	for name, imports := range list(t, `{{join .Imports "\t"}}`, "patchwork/...") {
		part := strings.TrimPrefix(name, "patchwork/")
		allowed, ruled := arrows[part]
		for !ruled && part != "." {
			part = path.Dir(part)
			allowed, ruled = arrows[part]
		}
		for _, imported := range imports {
			imported, own := strings.CutPrefix(imported, "patchwork/")
			matches := func(arrow string) bool {
				root, wide := strings.CutSuffix(arrow, "/...")
				return imported == root || (wide && within(imported, root))
			}
			if ruled && own && !slices.ContainsFunc(allowed, matches) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestThePureLayersImportNoWorld(t *testing.T) {
	for name, imports := range list(t, `{{join .Imports "\t"}}`, pure...) {
		for _, imported := range imports {
			if within(imported, "os", "net", "syscall", "io/fs", "crypto/rand") || imported == "math/rand" {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestThePureLayersReadNoClockAndNoGlobalRandomness(t *testing.T) {
	allowed := map[string][]string{
		"time": {"Duration", "Millisecond", "Second", "UnixMilli"},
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
					from, ok := use.X.(*ast.Ident)
					if ok && allowed[from.Name] != nil && !slices.Contains(allowed[from.Name], use.Sel.Name) {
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
