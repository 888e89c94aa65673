package gitstash

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
)

// RepositoryReport describes what was repaired in a repository, and what is still wrong.
type RepositoryReport struct{ Repaired, Problems []string }

// CheckRepository finds the damage that a power failure leaves of unsynced writes:
// loose objects that are empty or fail their hash, and broken packs and refs of belay's.
func CheckRepository(repo *gitrepo.Repo) (report RepositoryReport, err error) {
	damaged, err := repo.FindDamagedLoose()
	if err != nil {
		return report, fmt.Errorf("verify the loose objects: %w", err)
	}
	for _, oid := range damaged {
		report.Problems = append(report.Problems, fmt.Sprintf("git object %s is empty or fails its hash", oid))
	}
	for _, name := range repo.FindDamagedPacks() {
		report.Problems = append(report.Problems, name+" fails its checksum")
	}
	broken, err := repo.FindBrokenRefs()
	if err != nil {
		return report, fmt.Errorf("verify the refs: %w", err)
	}
	for _, name := range broken {
		report.Problems = append(report.Problems, name+" is empty or refers to a missing object")
	}
	return report, nil
}

// RepairRepository removes what CheckRepository finds. Git reuses existing objects, so the user's commits or
// index may need a removed one: it writes that again from the index, the work tree, or the snapshots in pool.
func RepairRepository(repo *gitrepo.Repo, pool *object.Pool, snapshots []object.Hash) (RepositoryReport, error) {
	r := &repositoryRepairer{repo: repo, pool: pool, snapshots: snapshots, removed: map[gitrepo.OID]bool{}}
	if err := r.removeDamagedObjects(); err != nil {
		return r.report, fmt.Errorf("remove the damaged objects: %w", err)
	}
	broken, err := repo.FindBrokenRefs()
	if err == nil {
		err = repo.DeleteBrokenRefs(broken)
	}
	if err != nil {
		return r.report, fmt.Errorf("remove the broken refs: %w", err)
	}
	for _, name := range broken {
		r.report.Repaired = append(r.report.Repaired, "removed the broken ref "+name)
	}
	if len(r.removed) == 0 && !r.salvagedPack {
		return r.report, nil
	}
	if err := r.rewriteMissing(); err != nil {
		r.report.Problems = append(r.report.Problems, fmt.Sprintf("the removed objects could not be written again: %v", err))
	}
	return r.report, nil
}

type repositoryRepairer struct {
	repo      *gitrepo.Repo
	pool      *object.Pool
	snapshots []object.Hash
	report    RepositoryReport
	// removed holds the loose objects that were deleted. Which objects a salvaged pack has lost is unknown.
	removed      map[gitrepo.OID]bool
	salvagedPack bool
	// needed holds the missing objects that the user's refs or index reach, until writer has them.
	needed map[gitrepo.OID]bool
	writer *gitrepo.Writer
}

func (r *repositoryRepairer) removeDamagedObjects() error {
	damaged, err := r.repo.FindDamagedLoose()
	if err != nil {
		return err
	}
	for _, oid := range damaged {
		if err := r.repo.RemoveLoose(oid); err != nil {
			return err
		}
		r.removed[oid] = true
		r.report.Repaired = append(r.report.Repaired, fmt.Sprintf("removed the damaged git object %s", oid))
	}
	for _, name := range r.repo.FindDamagedPacks() {
		if err := r.repo.SalvagePack(name); err != nil {
			return err
		}
		r.salvagedPack = true
		r.report.Repaired = append(r.report.Repaired, "replaced "+name+" with its sound objects")
	}
	return nil
}

// rewriteMissing takes several passes, since a rewritten tree can reveal missing objects below it.
func (r *repositoryRepairer) rewriteMissing() error {
	for {
		missing, err := r.repo.FindMissing()
		if err != nil {
			return err
		}
		r.needed, r.writer = map[gitrepo.OID]bool{}, r.repo.NewWriter()
		for _, oid := range missing {
			if r.removed[oid] || r.salvagedPack { // A partial clone lacks others by design.
				r.needed[oid] = true
			}
		}
		neededCount := len(r.needed)
		if err := r.searchAllSources(); err != nil {
			return err
		}
		if len(r.needed) == neededCount {
			break
		}
		if err := r.writer.Commit(); err != nil {
			return err
		}
	}
	for oid := range r.needed {
		r.report.Problems = append(r.report.Problems, fmt.Sprintf("git object %s is lost, and a commit or the index needs it", oid))
	}
	return nil
}

func (r *repositoryRepairer) searchAllSources() error {
	if len(r.needed) == 0 {
		return nil
	}
	trees, err := r.repo.HashIndexTrees()
	if err != nil {
		return err
	}
	for _, tree := range trees {
		r.writeIfNeeded(tree)
	}
	converted, err := r.repo.ConvertIndexed(func(oid gitrepo.OID) bool { return r.needed[oid] })
	if err != nil {
		return err
	}
	for _, blob := range converted {
		r.writeIfNeeded(blob)
	}
	visited := map[object.Hash]bool{{}: true}
	for _, tree := range slices.Backward(r.snapshots) {
		r.searchSnapshot(object.Entry{Kind: object.Dir, Hash: tree}, visited)
	}
	return nil
}

// searchSnapshot calls writeIfNeeded for each file at or below entry. What the store cannot read is skipped; its own check reports that.
func (r *repositoryRepairer) searchSnapshot(entry object.Entry, visited map[object.Hash]bool) {
	if len(r.needed) == 0 || visited[entry.Hash] {
		return
	}
	visited[entry.Hash] = true
	if entry.Kind == object.Dir {
		children, _ := r.pool.Tree(entry.Hash)
		for _, child := range children {
			r.searchSnapshot(child.Entry, visited)
		}
	} else if entry.HasContent() {
		blob := snapshot.NewGitBlob(r.pool, entry)
		if oid, err := r.repo.Config.Format.Hash(blob); err == nil {
			r.writeIfNeeded(gitrepo.Named{OID: oid, Object: blob})
		}
	}
}

func (r *repositoryRepairer) writeIfNeeded(candidate gitrepo.Named) {
	if r.needed[candidate.OID] {
		delete(r.needed, candidate.OID)
		r.writer.WriteAs(candidate.OID, candidate.Object)
		r.report.Repaired = append(r.report.Repaired, fmt.Sprintf("rewrote git object %s", candidate.OID))
	}
}
