package gitrepo

import "context"

// InitWithFiles makes dir a repository whose one commit, on main, holds the files that are there and not ignored.
func InitWithFiles(ctx context.Context, dir string) error {
	if err := InitShallow(ctx, dir, Head{Branch: "refs/heads/main"}, nil); err != nil {
		return err
	}
	r := &Repo{Location: getDefaultLocation(dir), ctx: ctx}
	if _, err := r.git("add", "--all"); err != nil {
		return err
	}
	_, err := r.git("-c", "user.name=belay", "-c", "user.email=belay@localhost", "-c", "commit.gpgSign=false", "-c", "maintenance.auto=false",
		"commit", "-q", "--allow-empty", "-m", "Start with the given files")
	return err
}
