package crd

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
)

const modulePath = "github.com/watchbill/watchbill/"

// comments finds the doc comments of this module's types and their fields.
type comments struct {
	root     string
	packages map[string]map[declaration]string // by folder
}

// A declaration is a field, or with no field the type itself.
type declaration struct{ typeName, field string }

func newComments(root string) *comments {
	return &comments{root: root, packages: map[string]map[declaration]string{}}
}

// of returns a comment on one line. A type from another module has none.
func (c *comments) of(t reflect.Type, field string) (string, error) {
	folder, ours := strings.CutPrefix(t.PkgPath(), modulePath)
	if !ours {
		return "", nil
	}

	if c.packages[folder] == nil {
		found, err := readComments(filepath.Join(c.root, folder))
		if err != nil {
			return "", err
		}

		c.packages[folder] = found
	}

	return strings.Join(strings.Fields(c.packages[folder][declaration{t.Name(), field}]), " "), nil
}

func readComments(dir string) (map[declaration]string, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}

	found := map[declaration]string{}

	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}

		for _, top := range file.Decls {
			if group, ok := top.(*ast.GenDecl); ok && group.Tok == token.TYPE {
				addComments(found, group)
			}
		}
	}

	return found, nil
}

func addComments(found map[declaration]string, group *ast.GenDecl) {
	for _, item := range group.Specs {
		declared := item.(*ast.TypeSpec)
		found[declaration{typeName: declared.Name.Name}] = group.Doc.Text()

		if structure, ok := declared.Type.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				for _, name := range field.Names {
					found[declaration{declared.Name.Name, name.Name}] = field.Doc.Text()
				}
			}
		}
	}
}
