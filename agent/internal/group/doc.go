// Package group runs a program so that it and all that it starts can be ended together, and end if this process dies.
package group
