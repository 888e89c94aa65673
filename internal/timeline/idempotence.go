package timeline

import (
	"slices"
	"strings"
)

// idempotentTargets lists the leading words of the targets that set a remote state, so that a repeat changes nothing.
// A comma separates alternatives for one word.
const idempotentTargets = `PUT,DELETE
git,hg,bzr push
git lfs,subtree push
jj git push
copy to
docker,podman,buildah,nerdctl,docker-compose,crane,oras push
docker,podman compose push
kubectl,oc apply,replace,scale,delete,label,annotate,cordon,uncordon
helm upgrade
helmfile apply
terraform,tofu,terragrunt apply,destroy
terragrunt run-all,run apply,destroy
pulumi up,destroy
cdk,cdktf,sam,serverless,sst deploy
argocd app sync
flux reconcile
aws s3 cp,sync,rm
gsutil cp,rm
gcloud storage cp,rm
azcopy copy
s3cmd put`

// IsIdempotent reports whether acting twice on a target, such as "git push", has the same result as acting once.
// It is false for every target that idempotentTargets does not list.
func IsIdempotent(target string) bool {
	words := strings.Fields(target)
	for pattern := range strings.Lines(idempotentTargets) {
		if hasWordPrefix(words, strings.Fields(pattern)) {
			return true
		}
	}
	return false
}

func hasWordPrefix(words, pattern []string) bool {
	for i, alternatives := range pattern {
		if i >= len(words) || !slices.Contains(strings.Split(alternatives, ","), words[i]) {
			return false
		}
	}
	return true
}

// NonIdempotentTargets returns the targets of an external call that must not be acted on twice, in a form that
// does not depend on the agent: without the tool's name, or as the normalized name where the tool is its own target.
func (e Entry) NonIdempotentTargets() (targets []string) {
	for _, qualified := range e.Targets {
		target := strings.TrimPrefix(qualified, e.Tool+" ")
		if target == e.Tool {
			targets = append(targets, normalizeToolName(e.Tool))
		} else if !IsIdempotent(target) {
			targets = append(targets, target)
		}
	}
	return targets
}

// normalizeToolName maps the agents' names for one MCP tool (mcp__SERVER__TOOL, mcp_SERVER_TOOL, SERVER__TOOL, SERVER_TOOL) to one string.
func normalizeToolName(tool string) string {
	words := strings.FieldsFunc(strings.TrimPrefix(tool, "mcp_"), func(r rune) bool { return r == '_' || r == '-' })
	return strings.Join(words, "_")
}
