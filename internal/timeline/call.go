package timeline

import (
	"fmt"
	"slices"
)

// Class says how far a tool call reaches.
type Class string

// The classes of tool call.
const (
	// ClassRead changes nothing, so it costs no scan and may safely run again.
	ClassRead Class = "read"
	// ClassWorkspace changes files in the workspace, which a rewind takes back.
	ClassWorkspace Class = "workspace"
	// ClassExternal acts outside the workspace. No rewind undoes it.
	ClassExternal Class = "external"
)

// Validate returns an error unless c is one of the classes or empty.
func (c Class) Validate() error {
	if !slices.Contains([]Class{"", ClassRead, ClassWorkspace, ClassExternal}, c) {
		return fmt.Errorf("class must be read, workspace or external, got %q", c)
	}
	return nil
}

// Call is a model's request to run a tool.
type Call struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Input is the arguments as the model wrote them: meant to be JSON, but not always valid.
	Input string `json:"input"`
}

// Usage counts tokens. The four counts do not overlap: Input leaves out what the cache read or wrote.
type Usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
}

// Add returns the sum of u and other.
func (u Usage) Add(other Usage) Usage {
	return Usage{u.Input + other.Input, u.Output + other.Output, u.CacheRead + other.CacheRead, u.CacheWrite + other.CacheWrite}
}

// Total is the sum of the four counts.
func (u Usage) Total() int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// Attachment is a file sent with a prompt.
type Attachment struct {
	Name string `json:"name"`
	// MediaType is text/plain, application/pdf, or an image type such as image/png.
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}
