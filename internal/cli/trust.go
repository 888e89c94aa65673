package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/config"
)

func newTrustCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "trust",
		Short:   "Let this workspace's .belay.toml set models, MCP servers, approvals and publishing",
		Long:    "Trusts the current content of the file. After any change it must be trusted again.",
		Example: `  belay trust`,
		Args:    requireArgs(0, 0),
		RunE:    func(*cobra.Command, []string) error { return runTrust(c) },
	}
}

func runTrust(c *invocation) error {
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	trusted, err := c.host.Trust(workspace)
	if err != nil {
		return err
	}
	if len(trusted) == 0 {
		c.out.printLine("Nothing in %s needs your trust.", config.WorkspaceFile)
	} else {
		c.out.printLine("Trusted %s to set %s.", config.WorkspaceFile, strings.Join(trusted, ", "))
	}
	return c.out.printJSON(struct {
		Trusted []string `json:"trusted"`
	}{append([]string{}, trusted...)})
}
