package scan

import (
	"io"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
)

// adoptRules gives the directory the ignore rules that hold inside it.
func (w *walker) adoptRules(f *directory, dir disk.Dir, items []item) error {
	if f.zone != ordinary {
		return nil
	}
	if f.path != "" && findItem(items, ".git") != nil && !w.getIndex(f).TracksBelow(f.path) {
		f.rules = f.rules.base() // The outer repository's files do not speak for a nested one.
		w.enterNestedRepository(f)
	}
	file := findItem(items, ".gitignore")
	if file == nil {
		if id, text := w.Tracker.HiddenRules(f.path); !id.IsZero() {
			f.rules, f.ownsRules = f.rules.with(f.path, id, text), true
		}
		return nil
	}
	// Git too passes over an ignore file that is a link, or huge, or cannot be read.
	if fileStat, err := dir.Stat(file.Name); err == nil && fileStat.IsRegular() && fileStat.Size <= MaxFileSize {
		path := object.Join(f.path, file.Name)
		hash, text := file.Hash, func() ([]byte, error) { return w.readRules(path) }
		if !w.isCacheValid(f, file, fileStat) {
			data, err := text()
			if err != nil {
				return err
			}
			hash, text = object.Sum(data), func() ([]byte, error) { return data, nil }
		}
		f.rules, f.ownsRules = f.rules.with(f.path, hash, text), true
	}
	return nil
}

func (s *scanner) readRules(path string) ([]byte, error) {
	file, err := s.root.Open(path)
	if err != nil {
		_, err = standIn(path, err)
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// isCacheValid reports whether the cached content of a file or link is still its content.
func (s *scanner) isCacheValid(f *directory, it *item, fileStat disk.FileStat) bool {
	return it.FileStat == fileStat && !it.Racy && it.HasContent() && (len(s.ForceRead) == 0 || !s.ForceRead[object.Join(f.path, it.Name)])
}

// refresh stats one item and decides what becomes of it.
func (w *walker) refresh(f *directory, dir disk.Dir, it *item) error {
	if object.IsGitName(it.Name) {
		if it.omitItem(object.Repository); f.path == "" && it.Name == ".git" {
			it.Entry = object.Entry{}
		}
		return nil
	}
	known := it.HasContent() && f.dirty.child(it.Name) == nil
	if !known {
		fileStat, err := dir.Stat(it.Name)
		if err != nil {
			return it.failed(f, err)
		}
		known, it.FileStat = w.isCacheValid(f, it, fileStat), fileStat
	}
	if err := w.judge(f, it); err != nil {
		return err
	}
	switch {
	case it.decision&matchesExclude != 0:
		it.omitItem(object.Excluded)
	case it.FileStat.IsDir():
		w.refreshDirectory(f, it)
	case it.FileStat.IsRegular(), it.FileStat.IsLink():
		w.refreshFile(f, it, known)
	default:
		it.omitItem(object.Special)
	}
	return nil
}

// failed records what stands in for an item that could not be read.
func (it *item) failed(f *directory, err error) error {
	instead, err := standIn(object.Join(f.path, it.Name), err)
	it.omitItem(instead.Reason)
	it.Entry = instead
	return err
}

func (w *walker) refreshFile(f *directory, it *item, known bool) {
	if !known {
		it.Entry, it.unread = object.Entry{Kind: object.File, Size: it.FileStat.Size}, true
		it.record, it.summary = 0, summary{}
	}
	it.Flags &^= object.Ignored
	if it.decision&matchesIgnore != 0 && (f.zone == ignored || !w.getIndex(f).Tracks(object.Join(f.path, it.Name))) {
		it.Flags |= object.Ignored
	}
	switch {
	case it.decision&matchesInclude != 0:
	case it.IsIgnored() && f.zone == mixedDependencies:
		it.omitItem(object.Dependencies)
	case it.IsIgnored() && f.zone != ignored && it.Size > maxIgnoredSize:
		it.omitItem(object.IgnoredTooLarge)
	case it.Size > MaxFileSize:
		it.omitItem(object.TooLarge)
	}
}

func (w *walker) refreshDirectory(f *directory, it *item) {
	sub := &directory{path: object.Join(f.path, it.Name), rules: f.rules, nested: f.nested, dirty: f.dirty.child(it.Name), fileStat: it.FileStat, summary: it.summary}
	if sub.path == w.Rules.StateDirectory {
		it.omitItem(object.StateDirectory)
		return
	}
	flags, walked := w.classifyDirectory(f, it, sub)
	if !walked {
		it.omitItem(object.Dependencies)
		return
	}
	if it.Kind == object.Dir {
		sub.old = w.Cache.record(it.record, it.Hash)
	}
	it.Entry = object.Entry{Kind: object.Dir, Flags: flags, Perm: it.FileStat.Perm(), Hash: it.Subtree()}
	it.FileStat, it.Racy, it.sub = disk.FileStat{}, false, sub // A directory's FileStat is kept in its own record.
	f.subs = append(f.subs, sub)
}

// classifyDirectory sets sub's zone, and reports false if it is not to be walked at all.
func (w *walker) classifyDirectory(f *directory, it *item, sub *directory) (flags object.Flags, walked bool) {
	included := it.decision&matchesInclude != 0
	if it.decision&matchesIgnore == 0 {
		return 0, included || !alwaysDependencies(it.Name) || w.getIndex(f).TracksBelow(sub.path) || w.patterns.namesBelow(sub.path)
	}
	dependencies := !included && (f.zone == mixedDependencies || isDependencies(it.Name))
	if sub.zone = mixed; dependencies {
		sub.zone = mixedDependencies
	}
	switch {
	case f.zone == ignored:
	case w.getIndex(f).Tracks(sub.path): // A submodule.
		sub.zone = ordinary
		return 0, true
	case w.getIndex(f).TracksBelow(sub.path):
		return 0, true
	case included, w.patterns.namesBelow(sub.path):
		return object.Ignored, true
	}
	sub.zone = ignored
	return object.Ignored, !dependencies
}
