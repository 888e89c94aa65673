package hooks

import (
	"strings"
	"testing"
)

func TestMCPToolWithWritingVerbIsNotReadOnly(t *testing.T) {
	const writes = `get_and_delete fetch_and_send getAndDelete fetch-and-post get_or_create_user search_replace findOneAndUpdate list_then_archive
		read_and_mark_seen getURLAndSend get.and.commit read_write_file get_AND_DELETE create_issue getaway`
	const reads = `get_post list_comments get_commit get_merge_request get_workflow_run listDeletedItems get_settings search-issues
		list_posts_and_comments get_upload_status search_and_fetch getHTTPHeaders list_updates get_address fetch`
	prefixes := map[string]string{"claude": "mcp__server__", "codex": "mcp__server__", "gemini": "mcp_server_", "opencode": "server_"}
	for _, agent := range Agents() {
		for names, expected := range map[string]bool{writes: false, reads: true} {
			for name := range strings.FieldsSeq(names) {
				if actual := agent.isReadOnlyTool(prefixes[agent.Name] + name); actual != expected {
					t.Errorf("%s: isReadOnlyTool(%s) = %v, expected %v", agent.Name, name, actual, expected)
				}
			}
		}
	}
}
