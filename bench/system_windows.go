package main

import "os"

// peakMemory returns 0, for unknown: Windows does not report it with a process's exit.
func peakMemory(*os.ProcessState) int64 { return 0 }

// flushDisk does nothing: on Windows, flushing a volume takes an administrator.
func flushDisk() {}
