package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/disk"
)

// Checkout is a directory that holds a roaming session's files.
type Checkout struct {
	// Dir must be missing, empty, or a directory that CheckOut filled, unless Overwrite is set.
	Dir string
	// Overwrite says that the caller owns Dir, and lets CheckOut and Discard delete whatever it holds.
	Overwrite bool

	// Token is set by CheckOut.
	Token CheckoutToken
}

// CheckoutToken identifies a directory, and the workspace and epoch in which it was last used.
type CheckoutToken struct {
	workspace, epoch int64
	marker           string
}

// resolveDir returns Dir as an absolute path without links. Overwrite covers a link at Dir, and not its target.
func (c Checkout) resolveDir() (string, error) {
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return "", err
	}
	if !c.Overwrite {
		return disk.Resolve(dir)
	}
	parent, err := disk.Resolve(filepath.Dir(dir))
	return filepath.Join(parent, filepath.Base(dir)), err
}

// isReusable reports whether the directory is still the one that the workspace's writer before epoch used.
func (c Checkout) isReusable(workspaceID, epoch int64) bool {
	info, err := os.Lstat(c.Dir)
	return err == nil && info.IsDir() && c.Token.workspace == workspaceID && c.Token.epoch == epoch-1 && c.Token.marker == getCheckoutMarker(c.Dir)
}

// getCheckoutMarker returns a value that distinguishes dir from any other directory, including a later one at the same path
// where the file system keeps birth times.
func getCheckoutMarker(dir string) string { return dir + "\x00" + disk.Identity(dir) }

func (s *Store) getCheckoutMarkerPath(dir string) string {
	return filepath.Join(s.Dir, "checkouts", HashPath(dir))
}

// resolveCheckout makes checkout.Dir absolute. It returns an error if deleting that directory could lose data that belay did not put there.
func (s *Store) resolveCheckout(checkout Checkout) (_ Checkout, err error) {
	if checkout.Dir == "" {
		return checkout, Errorf(ErrInvalid, "Checkout.Dir is empty")
	}
	checkout.Dir, err = checkout.resolveDir()
	if err != nil {
		return checkout, fmt.Errorf("resolve the checkout directory: %w", err)
	}
	if err := s.CheckRootDir(checkout.Dir); err != nil {
		return checkout, err
	}
	if _, containsStore := disk.Within(checkout.Dir, s.Dir); containsStore {
		return checkout, Errorf(ErrRefused, "%s contains the state directory %s, so it cannot be a checkout", checkout.Dir, s.Dir)
	}
	marker := getCheckoutMarker(checkout.Dir)
	savedMarker, _ := os.ReadFile(s.getCheckoutMarkerPath(checkout.Dir)) // Without one, the directory must be empty.
	if checkout.Overwrite || checkout.Token.marker == marker || string(savedMarker) == marker {
		return checkout, nil
	}
	entries, err := os.ReadDir(checkout.Dir)
	if len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return checkout, Errorf(ErrRefused, "%s is neither an empty directory nor a checkout of this store, and Checkout.Overwrite is not set", checkout.Dir)
	}
	return checkout, nil
}

// resetCheckoutDir leaves dir empty, and marks it as a checkout before any file is written there.
func (s *Store) resetCheckoutDir(dir string) error {
	if err := s.removeCheckoutDir(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("create the checkout directory: %w", err)
	}
	if err := disk.Replace(s.getCheckoutMarkerPath(dir), []byte(getCheckoutMarker(dir))); err != nil {
		return fmt.Errorf("mark %s as a checkout: %w", dir, err)
	}
	return nil
}

func (s *Store) removeCheckoutDir(dir string) error {
	for _, path := range []string{dir, s.GetCacheDir(dir), s.getCheckoutMarkerPath(dir)} {
		if err := RemoveTree(path); err != nil {
			return fmt.Errorf("delete the checkout %s: %w", dir, err)
		}
	}
	return nil
}

// Discard deletes a checkout's directory, and what this machine keeps about it. It refuses the same directories as CheckOut.
func (s *Store) Discard(checkout Checkout) error {
	checkout, err := s.resolveCheckout(checkout)
	if err != nil {
		return err
	}
	return s.removeCheckoutDir(checkout.Dir)
}
