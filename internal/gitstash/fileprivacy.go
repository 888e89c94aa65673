package gitstash

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secret"
)

// findPathReason returns why the uncommitted content of a file in directory is withheld whatever it holds, or "".
func (b *stashBuilder) findPathReason(directory *stashDirectory, name string, entry object.Entry, isTracked bool) string {
	switch {
	case entry.HasContent() && IsSecret(object.Join(directory.path, name)):
		return reasonSecretName
	case b.modes.isPrivate(entry, isTracked), directory.isOwnerOnly && !b.modes.isOwnerOnlyByDefault(isTracked):
		return reasonOwnerOnly
	}
	return ""
}

// inspectContent records why a changed file is withheld, or the credentials in it that may be uncommitted.
func (b *stashBuilder) inspectContent(file *stashFile) error {
	if file.withheldReason = file.pathReason; file.pathReason != "" || file.item.Kind != object.File {
		return nil
	}
	if file.item.Size > maxScannedSize {
		file.withheldReason = reasonTooLarge
		return nil
	}
	content, err := b.Pool.Bytes(file.item.Hash)
	if err != nil {
		return err
	}
	file.findings = secret.Find(file.path(), content)
	return nil
}

// withholdCredentials withholds each file with a credential that its indexed blob lacks.
// withholdStaged has already replaced each indexed blob that has an uncommitted one.
func (b *stashBuilder) withholdCredentials(files []*stashFile) error {
	reader := b.Repo.NewObjectReader()
	defer reader.Close()
	for _, file := range files {
		if len(file.findings) == 0 {
			continue
		}
		// The memo spares a git process on each turn that edits a file with a committed credential.
		file.committedKey = computeDigest([]byte(file.indexed.OID), secret.EncodeFindings(file.findings))
		if _, isCommitted := file.parent.knownBlobs[file.committedKey]; isCommitted {
			continue
		}
		var err error
		if file.withheldReason, err = describeUncommitted(reader, file.findings, file.indexed.OID); err != nil {
			return err
		}
	}
	return nil
}

// listWithheld returns the withheld paths of the staged changes and of root, sorted and without duplicates.
func listWithheld(staged []Withheld, root *stashDirectory) []Withheld {
	withheld := slices.Concat(staged, decodeWithheld(root.withheld))
	slices.SortStableFunc(withheld, func(a, b Withheld) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(withheld, func(a, b Withheld) bool { return a.Path == b.Path })
}
