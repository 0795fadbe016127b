package release

import (
	"fmt"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// flatten writes the API of several packages as the source of one, in which
// fleet/spec.Load is Fleet_spec_Load.
//
// apidiff reports a type that has moved behind an alias as changed, and does not
// look inside it. Here such a type is declared under its alias's name, so apidiff
// compares its fields and methods. Types of other modules are declared by name only.
func flatten(public []*types.Package) string {
	f := flattener{packages: map[string]*types.Package{}, aliases: map[*types.TypeName]string{}, declared: map[string]string{}}

	for _, object := range exported(public) {
		if name, isType := object.(*types.TypeName); isType && name.IsAlias() {
			if target, ok := types.Unalias(name.Type()).(*types.Named); ok && !isPublic(target.Obj()) && f.aliases[target.Obj()] == "" {
				f.aliases[target.Obj()] = flatName(name)
			}
		}
	}

	var lines []string

	for _, object := range exported(public) {
		name, written := flatName(object), f.text(object.Type())

		switch object := object.(type) {
		case *types.Const:
			if strings.HasPrefix(written, "untyped") {
				written = ""
			}

			lines = append(lines, fmt.Sprintf("const %s %s = %s", name, written, constant(object)))
		case *types.Var:
			lines = append(lines, fmt.Sprintf("var %s %s", name, written))
		case *types.Func:
			lines = append(lines, fmt.Sprintf("func %s%s {}", name, strings.TrimPrefix(written, "func")))
		case *types.TypeName:
			if object.IsAlias() && written != name {
				lines = append(lines, fmt.Sprintf("type %s = %s", name, written))
			}
		}
	}

	for _, declaration := range f.declared {
		lines = append(lines, declaration)
	}

	slices.Sort(lines)

	return "package api\n\n" + strings.Join(lines, "\n") + "\n"
}

type flattener struct {
	packages map[string]*types.Package  // by path
	aliases  map[*types.TypeName]string // the public name of an internal type
	declared map[string]string          // source by flat name
}

var (
	qualified = regexp.MustCompile(`«([^»]+)»\.(\w+)`)
	unnamed   = regexp.MustCompile(`#rv\d+ `) // the compiler's name for a result
	notInName = regexp.MustCompile(`\W`)
)

// text writes a type with flat names, and declares each type that it mentions.
func (f *flattener) text(t types.Type) string {
	written := types.TypeString(t, func(pkg *types.Package) string {
		f.packages[pkg.Path()] = pkg

		return "«" + pkg.Path() + "»"
	})

	return qualified.ReplaceAllStringFunc(unnamed.ReplaceAllString(written, ""), func(match string) string {
		parts := qualified.FindStringSubmatch(match)

		object := f.packages[parts[1]].Scope().Lookup(parts[2]).(*types.TypeName)
		if object.IsAlias() {
			return f.text(types.Unalias(object.Type()))
		}

		return f.declare(object)
	})
}

func (f *flattener) declare(object *types.TypeName) string {
	name := f.aliases[object]
	if name == "" {
		name = flatName(object)
	}

	if _, begun := f.declared[name]; !begun {
		f.declared[name] = ""
		f.declared[name] = f.declaration(name, object.Type().(*types.Named))
	}

	return name
}

func (f *flattener) declaration(name string, named *types.Named) string {
	var parameters, arguments []string

	for parameter := range named.TypeParams().TypeParams() {
		parameters = append(parameters, parameter.String()+" "+f.text(parameter.Constraint()))
		arguments = append(arguments, parameter.String())
	}

	head, receiver := name, name
	if len(parameters) > 0 {
		head += "[" + strings.Join(parameters, ", ") + "]"
		receiver += "[" + strings.Join(arguments, ", ") + "]"
	}

	if !strings.HasPrefix(named.Obj().Pkg().Path(), module) {
		return fmt.Sprintf("type %s %s", head, opaque(named))
	}

	source := fmt.Sprintf("type %s %s", head, f.body(named))

	for method := range named.Methods() {
		if !method.Exported() {
			continue
		}

		star := ""
		if _, isPointer := method.Signature().Recv().Type().(*types.Pointer); isPointer {
			star = "*"
		}

		source += fmt.Sprintf("\nfunc (%s%s) %s%s {}", star, receiver, method.Name(), strings.TrimPrefix(f.text(method.Type()), "func"))
	}

	return source
}

// body leaves out a struct's private fields, but not their effect on ==.
func (f *flattener) body(named *types.Named) string {
	fields, isStruct := named.Underlying().(*types.Struct)
	if !isStruct {
		return f.text(named.Underlying())
	}

	source := "struct {\n"

	for field := range fields.Fields() {
		if field.Exported() {
			source += fmt.Sprintf("\t%s %s\n", field.Name(), f.text(field.Type()))
		}

		if field.Embedded() {
			source += fmt.Sprintf("\t%s\n", f.text(field.Type()))
		}
	}

	if !types.Comparable(named) {
		source += "\t_ []byte\n"
	}

	return source + "}"
}

// opaque stands for a type of another module.
func opaque(named *types.Named) string {
	switch underlying := named.Underlying().(type) {
	case *types.Basic:
		return underlying.String()
	case *types.Interface:
		return "interface{}"
	}

	return "struct{}"
}

func constant(object *types.Const) string {
	if basic, ok := object.Type().Underlying().(*types.Basic); ok && basic.Info()&types.IsFloat != 0 {
		return "1.0 * " + object.Val().ExactString()
	}

	return object.Val().ExactString()
}

func exported(public []*types.Package) []types.Object {
	var objects []types.Object

	for _, pkg := range public {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				objects = append(objects, object)
			}
		}
	}

	return objects
}

func isPublic(object types.Object) bool {
	return object.Exported() && !strings.Contains(object.Pkg().Path(), "/internal/")
}

// flatName is exported only if users can write the name, so that apidiff allows the others to change.
func flatName(object types.Object) string {
	name := notInName.ReplaceAllString(strings.TrimPrefix(object.Pkg().Path(), module), "_") + "_" + object.Name()
	if !isPublic(object) {
		return name
	}

	return strings.ToUpper(name[:1]) + name[1:]
}
