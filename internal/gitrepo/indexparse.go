package gitrepo

import (
	"bytes"
	"math"
	"strconv"
)

// parseIndex reads versions 2 to 4 of git's index format.
func parseIndex(data []byte, format Format) (*Index, error) {
	const headerSize, minEntrySize = 12, 62
	oidSize := format.size()
	if len(data) < headerSize+oidSize || int64(len(data)) > math.MaxUint32 || string(data[:4]) != "DIRC" {
		return nil, errForeignIndex
	}
	version, count := be.Uint32(data[4:]), int(be.Uint32(data[8:]))
	if version < 2 || version > 4 || count > len(data)/minEntrySize {
		return nil, errForeignIndex
	}
	x := EmptyIndex(format)
	x.data, x.paths, x.slots = data, data, make([]slot, count)
	if version == 4 {
		x.paths = make([]byte, 0, 40*count)
	}
	body, at := data[:len(data)-oidSize], headerSize
	for i := range x.slots {
		name := at + atOID + oidSize + 2
		if name+2 > len(body) {
			return nil, errForeignIndex
		}
		s := slot{entry: uint32(at), flags: uint32(be.Uint16(body[name-2:]))}
		if s.flags&flagExtended != 0 {
			s.flags, name = s.flags|uint32(be.Uint16(body[name:]))<<16, name+2
		}
		if version == 4 {
			at = x.expandPath(&s, x.slots[max(i, 1)-1], body, name)
		} else {
			at = findPath(&s, body, name)
		}
		if at < 0 || at > len(body) {
			return nil, errForeignIndex
		}
		if x.slots[i] = s; s.flags&^(flagNameLength|flagExtended) != 0 {
			x.flagged = append(x.flagged, i)
		}
	}
	return x, x.parseExtensions(body[at:])
}

// findPath locates a path that is stored whole, and returns where the next entry starts, or -1.
func findPath(s *slot, body []byte, name int) int {
	length := int(s.flags & flagNameLength)
	if length == flagNameLength {
		if length = bytes.IndexByte(body[name:], 0); length < 0 {
			return -1
		}
	}
	if name+length >= len(body) || body[name+length] != 0 {
		return -1
	}
	s.path, s.pathLength = uint32(name), uint32(length)
	return int(s.entry) + (name+length-int(s.entry)+8)&^7
}

// expandPath spells out a path that is stored as a cut to the previous one and a new ending.
func (x *Index) expandPath(s *slot, previous slot, body []byte, name int) int {
	cut := -1
	for more := true; more; name++ {
		if name >= len(body) || cut > math.MaxInt16 {
			return -1
		}
		cut, more = (cut+1)<<7|int(body[name]&0x7f), body[name]&0x80 != 0
	}
	ending, _, ended := bytes.Cut(body[name:], []byte{0})
	if !ended || int64(len(x.paths)) > min(64*int64(len(body)), math.MaxInt32) { // Long paths that share much can grow without bound.
		return -1
	}
	kept := max(int(previous.pathLength)-cut, 0)
	s.path, s.pathLength = uint32(len(x.paths)), uint32(kept+len(ending))
	x.paths = append(append(x.paths, x.paths[previous.path:int(previous.path)+kept]...), ending...)
	return name + len(ending) + 1
}

func (x *Index) parseExtensions(rest []byte) error {
	for len(rest) > 0 {
		// A name in lower case marks an extension without which the entries cannot be understood.
		if len(rest) < 8 || int64(be.Uint32(rest[4:])) > int64(len(rest)-8) || rest[0] < 'A' || rest[0] > 'Z' {
			return errForeignIndex
		}
		end := 8 + int(be.Uint32(rest[4:]))
		if string(rest[:4]) == "TREE" {
			var rootTree cachedTree
			if _, ok := rootTree.parse(rest[8:end], x.format.size(), 0); ok {
				x.cached = &rootTree
			}
		}
		rest = rest[end:]
	}
	return nil
}

// cachedTree is git's own note of a directory's tree id, which it clears when an entry below changes.
type cachedTree struct {
	name    string
	entries int
	oid     OID
	subs    []cachedTree
}

func (t *cachedTree) parse(data []byte, oidSize, depth int) (rest []byte, ok bool) {
	const maxDepth = 2048 // Git's own limit.
	name, data, _ := bytes.Cut(data, []byte{0})
	entries, data, _ := bytes.Cut(data, []byte{' '})
	subs, data, ok := bytes.Cut(data, []byte{'\n'})
	t.name = view(name)
	t.entries, _ = strconv.Atoi(view(entries))
	count, err := strconv.Atoi(view(subs))
	if !ok || err != nil || count < 0 || depth > maxDepth || t.entries >= 0 && len(data) < oidSize {
		return nil, false
	}
	if t.entries >= 0 {
		t.oid, data = OID(view(data[:oidSize])), data[oidSize:]
	}
	t.subs = make([]cachedTree, 0, min(count, 64))
	for i := 0; i < count && ok; i++ {
		t.subs = append(t.subs, cachedTree{})
		data, ok = t.subs[i].parse(data, oidSize, depth+1)
	}
	return data, ok
}
