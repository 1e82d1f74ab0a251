package scenario

// Tree is what a scenario's file says, free of layout, quoting and the order of keys.
// It is a mapping if it has Keys, a list if it has Items, and else a text.
type Tree struct {
	Keys  map[string]Tree
	Items []Tree
	Text  string
}

// Tree gives the keys that are set. Baselines hash it, so a key's value must keep its spelling.
func (s *Scenario) Tree() Tree { return s.node().tree() }

func (n *node) tree() Tree {
	t := Tree{Text: n.text}
	for _, item := range n.items {
		t.Items = append(t.Items, item.tree())
	}
	if len(n.entries) > 0 {
		t.Keys = map[string]Tree{}
	}
	for _, e := range n.entries {
		t.Keys[e.key.text] = e.value.tree()
	}
	return t
}
