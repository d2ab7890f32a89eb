package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// node is a YAML value with aliases and merges resolved. A scalar keeps its
// text, so `no`, `010` and `1.10` mean what was typed. The parser is used alone
// because the usual decoders compile regular expressions at every start of PID 1.
type node struct {
	kind   nodeKind
	text   string
	items  []*node
	fields []field
	at     Origin
	size   int // about the bytes of the tree below, with aliases written out

	isInterpolated bool
}

type nodeKind uint8

const (
	null nodeKind = iota
	scalar
	sequence
	mapping
)

type field struct {
	key   Located
	value *node
}

type document struct {
	path    string
	anchors map[string]*node
}

func (d *document) at(t *token.Token) Origin {
	if t == nil || t.Position == nil {
		return Origin(d.path)
	}
	return Origin(fmt.Sprintf("%s:%d", d.path, t.Position.Line))
}

func parseYAML(path string, data []byte) (*node, error) {
	d := &document{path, map[string]*node{}}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, Origin(path).Errorf("the file is not UTF-8 text; save it as UTF-8")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
	if err := d.checkWords(text); err != nil {
		return nil, err
	}
	tokens := lexer.Tokenize(text)
	if err := d.checkShape(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		// The whole error would quote the lines around the fault.
		var located interface {
			GetToken() *token.Token
			GetMessage() string
		}
		if errors.As(err, &located) {
			return nil, d.at(located.GetToken()).Errorf("not valid YAML: %s", located.GetMessage())
		}
		return nil, Origin(path).Errorf("not valid YAML")
	}
	root := &node{at: Origin(path)}
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if root.kind != null {
			return nil, d.at(doc.Body.GetToken()).Errorf("the file holds more than one YAML document")
		}
		root, err = d.convert(doc.Body)
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (d *document) convert(from ast.Node) (n *node, err error) {
	if from == nil {
		return &node{at: Origin(d.path)}, nil
	}
	n = &node{kind: scalar, at: d.at(from.GetToken()), size: len(", ")}
	switch from := from.(type) {
	case *ast.AnchorNode:
		n, err = d.convert(from.Value)
		d.anchors[from.Name.GetToken().Value] = n
		return n, err
	case *ast.AliasNode:
		if anchored := d.anchors[from.Value.GetToken().Value]; anchored != nil {
			return anchored, nil
		}
		return nil, n.at.Errorf("this alias has no anchor; put a glob that starts with * in quotes")
	case *ast.NullNode:
		n.kind = null
	case *ast.LiteralNode:
		n.text = from.Value.Value
	case *ast.StringNode:
		n.text = from.Value
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode, *ast.MergeKeyNode:
		n.text = from.GetToken().Value
	case *ast.SequenceNode:
		err = d.fillSequence(n, from.Values)
	case *ast.MappingNode:
		err = d.fillMapping(n, from.Values)
	case *ast.MappingValueNode:
		err = d.fillMapping(n, []*ast.MappingValueNode{from})
	default:
		err = n.at.Errorf("YAML tags and complex keys are not supported; put the text in quotes")
	}
	n.size += len(n.text)
	if err == nil && n.size > maxExpanded {
		err = n.at.Errorf("aliases expand to more than %d MiB", maxExpanded>>20)
	}
	return n, err
}

func (d *document) fillSequence(n *node, values []ast.Node) error {
	n.kind = sequence
	for _, value := range values {
		item, err := d.convert(value)
		if err != nil {
			return err
		}
		n.items, n.size = append(n.items, item), n.size+item.size
	}
	return nil
}

func (d *document) fillMapping(n *node, pairs []*ast.MappingValueNode) error {
	n.kind = mapping
	var merged []*node
	seen := map[string]bool{}
	for _, pair := range pairs {
		key, err := d.convert(pair.Key)
		if err != nil {
			return err
		}
		value, err := d.convert(pair.Value)
		if err != nil {
			return err
		}
		n.size += key.size + value.size
		switch {
		case pair.Key.IsMergeKey():
			merged = append(merged, value.list()...)
		case seen[key.text]:
			return key.at.Errorf("the key %q is there twice", key.text)
		default:
			seen[key.text] = true
			n.fields = append(n.fields, field{Located{key.text, key.at}, value})
		}
	}
	for _, base := range merged {
		if base.kind != mapping || n.size > maxExpanded {
			return base.at.Errorf("<< takes mappings, of at most %d MiB in all", maxExpanded>>20)
		}
		for _, f := range base.fields {
			if !seen[f.key.Text] {
				seen[f.key.Text] = true
				n.fields = append(n.fields, f)
			}
		}
	}
	return nil
}

// list returns the items of a sequence; one value is a list of one.
func (n *node) list() []*node {
	if n.kind == sequence || n.kind == null {
		return n.items
	}
	return []*node{n}
}

func (n *node) scalar() (Located, error) {
	if n.kind != scalar {
		return Located{}, n.at.Errorf("a single value belongs here; put text with a colon and a blank in quotes")
	}
	return Located{n.text, n.at}, nil
}

// each calls visit for each field of a mapping, but for Compose's x- extensions.
func (n *node) each(visit func(field) error) error {
	if n.kind != mapping && n.kind != null {
		return n.at.Errorf("lines of the form `key: value` belong here")
	}
	for _, f := range n.fields {
		if strings.HasPrefix(f.key.Text, "x-") {
			continue
		}
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

// read parses a scalar into a field.
func read[T any](n *node, field *T, parse func(Located) (T, error)) error {
	v, err := n.scalar()
	if err != nil {
		return err
	}
	*field, err = parse(v)
	if err != nil {
		return n.at.Errorf("%w", err)
	}
	return nil
}

// readList parses each item of a list into a field.
func readList[T any](n *node, list *[]T, parse func(Located) (T, error)) error {
	for _, item := range n.list() {
		var value T
		if err := read(item, &value, parse); err != nil {
			return err
		}
		*list = append(*list, value)
	}
	return nil
}

func parseText(v Located) (string, error) { return v.Text, nil }

func located(v Located) (Located, error) { return v, nil }
