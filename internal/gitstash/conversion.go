package gitstash

import (
	"bytes"
	"iter"
	"slices"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

// conversion records whether git might change a file's bytes as it adds it. It allows false positives, for which git computes the blob.
type conversion struct {
	// id changes with any attributes file above.
	id object.Hash
	// eol says that line endings may be converted, and filter that anything may.
	eol, filter bool
}

// addAttributes returns c with the content of an attributes file applied.
func (c conversion) addAttributes(attributes []byte) conversion {
	c.id = object.Sum(slices.Concat(c.id[:], attributes))
	for line := range bytes.Lines(attributes) {
		mentions := func(word string) bool { return bytes.Contains(line, []byte(word)) }
		if !bytes.HasPrefix(line, []byte("#")) {
			c.eol = c.eol || slices.ContainsFunc([]string{"text", "eol", "crlf"}, mentions)
			c.filter = c.filter || slices.ContainsFunc([]string{"filter", "ident", "working-tree-encoding"}, mentions)
		}
	}
	return c
}

// addUnreadAttributes returns c with an attributes file of unknown content applied.
func (c conversion) addUnreadAttributes(version gitrepo.OID) conversion {
	c = c.addAttributes([]byte(version))
	c.filter = true
	return c
}

// readConversion adds a directory's own attributes to those above it.
func (b *stashBuilder) readConversion(path string, items iter.Seq[scan.Item], above conversion) (conversion, error) {
	const name = ".gitattributes"
	file := findItem(items, name)
	if file.Kind == object.File {
		text, err := b.Pool.Bytes(file.Hash)
		return above.addAttributes(text), err
	}
	// Git reads a file that the snapshot leaves out, and takes one that is not on the disk from the index.
	if indexed := b.index.Entries(object.Join(path, name)); len(indexed) > 0 {
		return above.addUnreadAttributes(indexed[0].OID), nil
	} else if file.Kind == object.Omitted {
		return above.addUnreadAttributes(""), nil
	}
	return above, nil
}
