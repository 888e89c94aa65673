package fleet

import (
	"os/exec"
	"strings"
	"testing"
)

// Every hook starts belay afresh, so it must not pay for what only the fleet uses.
func TestOnlyTheFleetLinksItsClients(t *testing.T) {
	for command, wanted := range map[string]bool{"belay": false, "belay-fleet": true} {
		packages, err := exec.Command("go", "list", "-deps", "../../cmd/"+command).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, client := range []string{"github.com/jackc/", "go.temporal.io/", "github.com/prometheus/", "google.golang.org/grpc"} {
			if linked := strings.Contains(string(packages), client); linked != wanted {
				t.Errorf("%s links %s: %v", command, client, linked)
			}
		}
	}
}
