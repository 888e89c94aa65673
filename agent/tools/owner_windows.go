package tools

import (
	"io/fs"
	"os"
)

// copyOwner has nothing to do on Windows, where a new file takes its access rights from its directory.
func copyOwner(*os.File, fs.FileInfo) {}
