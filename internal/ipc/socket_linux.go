package ipc

import (
	"errors"
	"os"
	"path"
	"strconv"
	"syscall"
)

const socketFlags = syscall.SOCK_CLOEXEC | syscall.SOCK_NONBLOCK

// open makes a socket and attaches it to the address, which may be longer than the kernel takes.
func open(address string, attach func(int, syscall.Sockaddr) error) (int, error) {
	const longest = 107
	if len(address) > longest {
		dir, err := os.Open(path.Dir(address))
		if err != nil {
			return 0, err
		}
		defer dir.Close()
		address = "/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/" + path.Base(address)
	}
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|socketFlags, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	if err := attach(fd, &syscall.SockaddrUnix{Name: address}); err != nil {
		return 0, errors.Join(&os.PathError{Op: "open the socket", Path: address, Err: err}, syscall.Close(fd))
	}
	return fd, nil
}

// Dial connects to the socket at address, provided that it is this user's.
func Dial(address string) (*Conn, error) {
	fd, err := open(address, syscall.Connect)
	if err != nil {
		return nil, err
	}
	return newConn(fd)
}

func newConn(fd int) (*Conn, error) {
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil || int(peer.Uid) != os.Geteuid() {
		return nil, errors.Join(errStranger, syscall.Close(fd))
	}
	return &Conn{File: os.NewFile(uintptr(fd), "connection"), Peer: Peer(peer.Pid)}, nil
}

// Listen puts a socket at address, in place of any that is there.
func Listen(address string) (*Listener, error) {
	_ = os.Mkdir(path.Dir(address), 0o700) // If it is still not there, Chmod says so.
	if err := errors.Join(os.Chmod(path.Dir(address), 0o700), os.RemoveAll(address)); err != nil {
		return nil, err
	}
	fd, err := open(address, func(fd int, at syscall.Sockaddr) error {
		return errors.Join(syscall.Fchmod(fd, 0o600), syscall.Bind(fd, at), syscall.Listen(fd, syscall.SOMAXCONN))
	})
	if err != nil {
		return nil, err
	}
	l := &Listener{socket: os.NewFile(uintptr(fd), address), path: address}
	if l.info, err = os.Lstat(address); err != nil {
		return nil, errors.Join(err, l.socket.Close())
	}
	return l, nil
}

func (l *Listener) accept() (*Conn, error) {
	raw, err := l.socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	var accepted int
	closed := raw.Read(func(fd uintptr) bool {
		accepted, _, err = syscall.Accept4(int(fd), socketFlags)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err = errors.Join(closed, err); err != nil {
		return nil, err
	}
	return newConn(accepted)
}

// HoldOpen keeps the connection open until this process exits, which is how its other end can learn of that.
func (c *Conn) HoldOpen() {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _, _ = syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_DUPFD_CLOEXEC, 0) })
	}
}
