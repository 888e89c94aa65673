package gitstash

import (
	"testing"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/wire"
)

func FuzzMemo(f *testing.F) {
	f.Add("src", "01234567890123456789", uint16(9))
	f.Add("", "", uint16(0))
	f.Fuzz(func(t *testing.T, name, oid string, length uint16) {
		decodeMemo([]byte(name)).decodeChildren()
		sub := &stashDirectory{directoryMemo: directoryMemo{name: name, key: computeDigest([]byte(name)), work: gitrepo.OID(oid)}}
		root := &stashDirectory{directoryMemo: directoryMemo{untracked: gitrepo.OID(oid)}, subdirectories: []*stashDirectory{sub}}
		encoded := wire.NewReader(root.appendMemo(nil)).Bytes()
		memo := decodeMemo(encoded)
		if _, subdirectories := memo.decodeChildren(); memo.untracked != root.untracked || len(subdirectories) != 1 || subdirectories[name].key != sub.key || subdirectories[name].work != sub.work {
			t.Errorf("got %+v with %+v", memo, subdirectories)
		}
		if truncated := decodeMemo(encoded[:int(length)%len(encoded)]); truncated.encoded != nil {
			t.Errorf("part of a memo was read as %+v", truncated)
		}
	})
}
