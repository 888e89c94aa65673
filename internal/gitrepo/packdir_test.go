//go:build unix

package gitrepo

import (
	"fmt"
	"testing"
)

func TestMarkersFollowSharedRepositoryMode(t *testing.T) {
	repo := openRepo(t, "--shared=group", "")
	for turn := range maxOwnPacks + 1 {
		commitBlobs(t, repo, fmt.Sprint("x/", turn), fmt.Sprint(turn))
	}
	expectOutput(t, repo, "find .git/objects/info/belay -type d -perm -070", ".git/objects/info/belay")
	expectOutput(t, repo, "find .git/objects/info/belay -name merging -perm -060", ".git/objects/info/belay/merging")
}
