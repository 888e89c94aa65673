package timeline

import "errors"

// ErrRefused means that continuing could lose or misattribute changes.
var ErrRefused = errors.New("refused")
