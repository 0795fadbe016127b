package crd

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
)

// comments holds doc comments, each on one line, by names such as "spec.Window" and "spec.Window.From".
type comments map[string]string

// read adds the comments of a package's types and their fields.
func (c comments) read(dir string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return err
	}

	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return err
		}

		for _, top := range file.Decls {
			if group, ok := top.(*ast.GenDecl); ok && group.Tok == token.TYPE {
				c.addTypes(file.Name.Name, group)
			}
		}
	}

	return nil
}

func (c comments) addTypes(packageName string, group *ast.GenDecl) {
	oneLine := func(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }

	for _, item := range group.Specs {
		declared := item.(*ast.TypeSpec)
		typeName := packageName + "." + declared.Name.Name
		c[typeName] = oneLine(group.Doc)

		if structure, ok := declared.Type.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				for _, name := range field.Names {
					c[typeName+"."+name.Name] = oneLine(field.Doc)
				}
			}
		}
	}
}
