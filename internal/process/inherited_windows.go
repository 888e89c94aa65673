package process

// CloseInherited does nothing: on Windows a process inherits only the handles that it is given.
func CloseInherited() {}
