package shell

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/disk"
)

// Limits on what one analysis reads from the workspace.
const (
	maxFileBytes  = 1 << 20
	maxTotalBytes = 4 << 20
	maxFileCount  = 1024
	// maxFileBudget bounds the work that files add to the budget, and followedCommandCost is what each command in them takes from it.
	maxFileBudget       = 3 << 20
	followedCommandCost = 8 * commandCost
)

// rootMarker stands for the workspace's root in expanded words, so that a target is the same in every fork.
const rootMarker = "$(workspace)"

// A fileSet reads the workspace's files, each at most once.
type fileSet struct {
	// rootDir is absolute and has no symbolic links. It is empty if there is no workspace.
	rootDir string
	// contents is keyed by absolute path, and includes the files that the script itself writes.
	contents                 map[string]fileContent
	byteCount, grantedBudget int
}

type fileContent struct {
	text       string
	isReadable bool
	// isTruncated is set if a limit cut the text short.
	isTruncated bool
}

// setWorkspace makes the files below options.RootDir readable.
func (w *walker) setWorkspace(options Options) {
	if options.RootDir == "" {
		return
	}
	rootDir, err := disk.Resolve(options.RootDir)
	if err != nil {
		return
	}
	w.files.rootDir, w.dir = rootDir, rootDir
	if options.WorkingDir == "" || options.WorkingDir == options.RootDir {
		return
	}
	if dir, err := disk.Resolve(options.WorkingDir); err == nil {
		w.dir = dir
	}
}

// resolvePath returns the absolute path that word names. Directories that are only known at run time are assumed
// to be the working directory, and the analysis then proves no failure.
func (w *walker) resolvePath(word string) string {
	if rest, found := strings.CutPrefix(word, rootMarker); found {
		return filepath.Join(w.files.rootDir, rest)
	}
	first, rest, _ := strings.Cut(word, "/")
	if first == "~" || first == "$HOME" {
		homeDir, _ := os.UserHomeDir() // Without one, the path lies outside the workspace.
		return filepath.Join(string(filepath.Separator), homeDir, rest)
	}
	if strings.HasPrefix(first, "$") {
		w.isIncomplete = true
		return filepath.Join(w.dir, rest)
	}
	if filepath.IsAbs(word) || path.IsAbs(word) {
		return filepath.Clean(word)
	}
	return filepath.Join(w.dir, word)
}

// formatPath is the inverse of resolvePath.
func (w *walker) formatPath(absolutePath string) string {
	if rest, isInside := disk.Within(w.files.rootDir, absolutePath); isInside {
		return path.Join(rootMarker, rest)
	}
	return filepath.ToSlash(absolutePath)
}

// readFile returns a text file's content with LF line endings and no byte order mark.
func (w *walker) readFile(absolutePath string) fileContent {
	content, isCached := w.files.contents[absolutePath]
	if !isCached {
		content = w.files.loadFile(absolutePath)
		w.files.contents[absolutePath] = content
		grant := min(byteBudget*len(content.text), maxFileBudget-w.files.grantedBudget)
		w.budget, w.files.grantedBudget = w.budget+grant, w.files.grantedBudget+grant
	}
	return content
}

// readPath is readFile for the path that word names.
func (w *walker) readPath(word string) fileContent { return w.readFile(w.resolvePath(word)) }

// readFirstFile returns the first readable file of those in dir that the space-separated names give.
func (w *walker) readFirstFile(dir, names string) fileContent {
	for name := range strings.FieldsSeq(names) {
		if content := w.readFile(filepath.Join(dir, name)); content.isReadable {
			return content
		}
	}
	return fileContent{}
}

// findUpwards is readFirstFile in dir and then its parents in the workspace. It also returns the file's directory.
func (w *walker) findUpwards(dir, names string) (string, fileContent) {
	for current := dir; ; current = filepath.Dir(current) {
		if content := w.readFirstFile(current, names); content.isReadable {
			return current, content
		}
		if rest, isInside := disk.Within(w.files.rootDir, current); !isInside || rest == "." {
			return dir, fileContent{}
		}
	}
}

// readInput returns the whole text of the file that word names, or unknown.
func (w *walker) readInput(word string) string {
	if content := w.readPath(word); content.isReadable && !content.isTruncated {
		return content.text
	}
	return unknown
}

// readScriptInput is readInput for shell and SQL scripts only. Other input is data, which must not reach a target.
func (w *walker) readScriptInput(word string) string {
	if !isListed(".sh .bash .sql", path.Ext(word)) {
		return unknown
	}
	return w.readInput(word)
}

// recordWrite makes text the content of a file for the rest of the analysis.
func (w *walker) recordWrite(word, text string, isAppend bool) {
	if strings.HasPrefix(word, "/dev/") || strings.Contains(strings.TrimPrefix(word, rootMarker), "$") || text == unknown && isAppend {
		return
	}
	absolutePath := w.resolvePath(word)
	content := fileContent{text: text, isReadable: text != unknown}
	// After a write that may not happen, either text may be the one that runs.
	if isAppend || w.branches > 0 {
		if old := w.readFile(absolutePath); old.isReadable && w.spend(len(old.text)) {
			content = fileContent{text: old.text + "\n" + text, isReadable: true, isTruncated: old.isTruncated}
		}
	}
	w.files.contents[absolutePath] = content
}

// expandGlob returns the paths in the workspace that match an absolute pattern.
func (w *walker) expandGlob(pattern string) []string {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	rest, isInside := disk.Within(w.files.rootDir, pattern)
	if !isInside || w.files.rootDir == "" {
		return nil
	}
	matches := []string{w.files.rootDir}
	for segment := range strings.SplitSeq(rest, "/") {
		var next []string
		for _, dir := range matches {
			next = append(next, w.matchEntries(dir, segment)...)
		}
		matches = takeFirst(next, maxFileCount)
	}
	return matches
}

func (w *walker) matchEntries(dir, pattern string) (matches []string) {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{filepath.Join(dir, pattern)}
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !w.spend(commandCost*commandCost) {
		return nil
	}
	entries, _ := os.ReadDir(dir) // An unreadable directory has no matches.
	w.spend(len(entries))
	for _, entry := range entries {
		if isMatch, _ := path.Match(pattern, entry.Name()); isMatch && entry.Name() != "node_modules" {
			matches = append(matches, filepath.Join(dir, entry.Name()))
		}
	}
	return matches
}

// loadFile reads a regular file in the workspace. It never opens a FIFO or a device, and follows no link out of rootDir.
func (f *fileSet) loadFile(absolutePath string) fileContent {
	if f.rootDir == "" {
		return fileContent{}
	}
	if info, err := os.Stat(absolutePath); err != nil || !info.Mode().IsRegular() {
		return fileContent{}
	}
	resolved, err := filepath.EvalSymlinks(absolutePath)
	if _, isInside := disk.Within(f.rootDir, resolved); err != nil || !isInside {
		return fileContent{}
	}
	if len(f.contents) >= maxFileCount || f.byteCount >= maxTotalBytes {
		return fileContent{isReadable: true, isTruncated: true}
	}
	// O_NONBLOCK and the second check cover a file that is replaced by a FIFO in between.
	file, err := os.OpenFile(resolved, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fileContent{}
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return fileContent{}
	}
	content := readText(file)
	f.byteCount += len(content.text)
	return content
}

// readText reads at most maxFileBytes. A file with a NUL byte near its start is a binary, and is not readable.
func readText(reader io.Reader) fileContent {
	const sniffBytes = 512
	head, err := io.ReadAll(io.LimitReader(reader, sniffBytes))
	if err != nil || strings.ContainsRune(string(head), 0) {
		return fileContent{}
	}
	tail, err := io.ReadAll(io.LimitReader(reader, maxFileBytes-sniffBytes+1))
	if err != nil {
		return fileContent{}
	}
	text := strings.ReplaceAll(strings.TrimPrefix(string(head)+string(tail), "\ufeff"), "\r\n", "\n")
	return fileContent{text: text, isReadable: true, isTruncated: len(head)+len(tail) > maxFileBytes}
}

// getVariable returns a variable as the script set it or, if there is a workspace, as this process inherited it.
// An inherited value may be a secret, so it must not reach a target.
func (w *walker) getVariable(name string) string {
	if values, isSet := w.variables[name]; isSet || w.files.rootDir == "" {
		return strings.Join(values, " ")
	}
	return os.Getenv(name)
}

// isContent reports whether text is that of a file that has been read.
func (f *fileSet) isContent(text string) bool {
	for _, content := range f.contents {
		if content.isReadable && content.text == text {
			return true
		}
	}
	return false
}
