package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strings"
	"testing"
)

// The CBOR library silently leaves out both of two fields that share a key.
func TestNoTwoFieldsShareACBORKey(t *testing.T) {
	for _, paths := range list(t, `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\t"}}{{end}}`, "patchwork/...") {
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if structure, ok := node.(*ast.StructType); ok {
					expectDistinctKeys(t, path, structure)
				}
			}
		}
	}
}

func expectDistinctKeys(t *testing.T, path string, structure *ast.StructType) {
	taken := map[string]bool{}
	for _, field := range structure.Fields.List {
		if field.Tag == nil {
			continue
		}
		key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("cbor"), ",")
		if key != "" && key != "-" && (taken[key] || len(field.Names) > 1) {
			t.Errorf("%s: %v shares the key %s", path, field.Names, key)
		}
		taken[key] = true
	}
}
