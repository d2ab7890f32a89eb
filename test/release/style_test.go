package release

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"entry/test/rig"
)

// TestHeadersChangeNoState refuses `if a = b; a {`, which a reader takes for a mere question.
// The linter has no check for it.
func TestHeadersChangeNoState(t *testing.T) {
	files := token.NewFileSet()
	check := func(node ast.Node) bool {
		var header ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			header = statement.Init
		case *ast.SwitchStmt:
			header = statement.Init
		}
		assignment, assigns := header.(*ast.AssignStmt)
		if declares := assigns && assignment.Tok == token.DEFINE; header != nil && !declares {
			t.Errorf("%s: move this step to a line of its own", files.Position(header.Pos()))
		}
		return true
	}
	rig.Must(t, filepath.WalkDir(rig.Root(), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, check)
		}
		return err
	}))
}
