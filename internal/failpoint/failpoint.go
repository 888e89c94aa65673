// Package failpoint names belay's durable writes, so that tests can kill the process or inject an error at each.
package failpoint

// Hook is called at every named point. Only tests set it, before any work starts.
var Hook func(name string) error

// At marks the moment just before a write. It returns nil unless a test says otherwise.
func At(name string) error {
	if Hook == nil {
		return nil
	}
	return Hook(name)
}
