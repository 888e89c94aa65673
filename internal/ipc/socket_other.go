//go:build !linux

package ipc

import "errors"

// Dial fails.
func Dial(string) (*Conn, error) { return nil, errors.ErrUnsupported }

// Listen fails.
func Listen(string) (*Listener, error) { return nil, errors.ErrUnsupported }

func (*Listener) accept() (*Conn, error) { return nil, errors.ErrUnsupported }

// HoldOpen does nothing.
func (*Conn) HoldOpen() {}
