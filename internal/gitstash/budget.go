package gitstash

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/wire"
)

const (
	// MaxGitBytes bounds belay's packs in a repository, and also what only its refs keep alive after git has repacked those.
	MaxGitBytes = 256 << 20
	// guaranteedTurnBytes is the new content that a turn may publish even if belay's packs are over half of MaxGitBytes.
	guaranteedTurnBytes = 4 << 20
	// A file over minLargeFileBytes adds at most maxDailyFileBytes a day, or one version if that is larger.
	minLargeFileBytes = 1 << 20
	maxDailyFileBytes = 20 << 20

	overBudgetReason = "over the size budget for .git"
)

var errGitLimit = fmt.Errorf("belay's packs in the repository have reached %d MiB; publishing resumes after git gc", MaxGitBytes>>20)

// publishBudget decides which new content a turn adds to the repository.
type publishBudget struct {
	// packBytes is the size of belay's packs, and turnBytes that of the content admitted since.
	packBytes, turnBytes int64
	// dailyBytes holds what each large file has added on day, which counts from the Unix epoch. It is nil until it is needed.
	dailyBytes map[string]int64
	day        uint64
	cachePath  string
}

func newPublishBudget(cacheDir string, packBytes int64, now time.Time) *publishBudget {
	return &publishBudget{packBytes: packBytes, day: uint64(now.Unix() / (24 * 60 * 60)), cachePath: filepath.Join(cacheDir, "large-files")}
}

// withholdOverBudget withholds the new content that does not fit, the largest first.
func (b *stashBuilder) withholdOverBudget() {
	var candidates []*stashFile
	var blobs []gitrepo.Named
	for _, file := range b.unknown {
		if file.withheldReason == "" && file.OID != file.indexed.OID {
			candidates = append(candidates, file)
			blobs = append(blobs, gitrepo.Named{OID: file.OID, Object: gitrepo.Object{Size: file.item.Size}})
		}
	}
	isNew := map[gitrepo.OID]bool{}
	for _, blob := range b.writer.DropPacked(blobs) {
		isNew[blob.OID] = true
	}
	slices.SortStableFunc(candidates, func(x, y *stashFile) int { return cmp.Compare(x.item.Size, y.item.Size) })
	for _, file := range candidates {
		if isNew[file.OID] && !b.budget.tryCharge(file.path(), file.item.Size) {
			file.withheldReason = overBudgetReason
		}
	}
	b.budget.save()
}

// tryCharge reports whether size bytes of new content at path fit, and if so charges them. Smaller files must come first.
func (b *publishBudget) tryCharge(path string, size int64) bool {
	if b.turnBytes+size > max(guaranteedTurnBytes, MaxGitBytes/2-b.packBytes) {
		return false
	}
	if size > minLargeFileBytes {
		b.loadDailyBytes()
		if spent := b.dailyBytes[path]; spent > 0 && spent+size > maxDailyFileBytes {
			return false
		}
		b.dailyBytes[path] += size
	}
	b.turnBytes += size
	return true
}

func (b *publishBudget) loadDailyBytes() {
	if b.dailyBytes != nil {
		return
	}
	b.dailyBytes = map[string]int64{}
	reader := wire.NewReader(disk.ReadSealed(b.cachePath))
	if reader.Uvarint() != b.day {
		return
	}
	for reader.More() {
		path := string(reader.Bytes())
		b.dailyBytes[path] = int64(reader.Uvarint())
	}
}

// save lets later turns of the same day see what this one was charged.
func (b *publishBudget) save() {
	if b.dailyBytes == nil {
		return
	}
	data := binary.AppendUvarint(nil, b.day)
	for path, size := range b.dailyBytes {
		data = binary.AppendUvarint(wire.AppendBytes(data, path), uint64(size))
	}
	_ = disk.WriteSealed(b.cachePath, data) // Without the cache, the limit on all packs still holds.
}
