package control

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/proctree"
	"entry/internal/sysio"
)

const patience = 10 * time.Second

// ErrNoInit means that no init is listening. One with no secret, rule or service does not.
var ErrNoInit = errors.New("no entry with secrets or services is running here")

// Client is the way to one server.
type Client struct {
	// Trusted says that the server may loosen a policy, not just tighten it: it
	// is an ancestor, PID 1, root or this user.
	Trusted bool

	address string
	pid     int // the server's, if that is to be checked
	fd      int // a connection that is open already, or -1
}

// FindInit returns the init that this process runs under: the nearest ancestor that
// is one, or for a `docker exec`, the first in the container. No variable has a
// say, since a workload can set those.
func FindInit() (*Client, error) {
	prefix := namePrefix()
	pid := unix.Getppid()
	for depth := 0; pid > 1 && depth < 4096; pid, depth = proctree.Parent(pid), depth+1 {
		if c, err := reach(prefix, pid); c != nil || err != nil {
			return c, err
		}
	}
	if c, err := reach(prefix, 1); c != nil || err != nil {
		return c, err
	}
	if pid == 0 { // the line of parents left the container without passing PID 1
		for _, pid := range slices.DeleteFunc(proctree.All(), func(pid int) bool { return pid == 1 }) {
			if c, err := reach(prefix, pid); c != nil || err != nil {
				if c != nil {
					uid := c.peer().Uid
					c.Trusted = uid == 0 || int(uid) == unix.Geteuid()
				}
				return c, err
			}
		}
	}
	return nil, ErrNoInit
}

// reach connects to the init with a pid, if that process is one.
func reach(prefix string, pid int) (*Client, error) {
	name := prefix + strconv.Itoa(pid)
	c := &Client{Trusted: true, address: abstractAddress(name), pid: pid}
	err := c.connect()
	if err == nil {
		return c, nil
	}
	// Landlock refuses only an address that is in use, so EPERM proves that an init is there.
	exists := errors.Is(err, unix.EPERM) && !errors.Is(err, errNoSocket)
	for _, dir := range socketDirs {
		if c.address = pathAddress(dir, name); c.connect() == nil {
			return c, nil
		}
	}
	if exists {
		return nil, fmt.Errorf("cannot reach the init (pid %d): its socket in /dev/shm was removed or could not be made; restart the container", pid)
	}
	return nil, nil
}

// Dial returns the client for a sidecar's socket, and the ticket for it.
func Dial(socket string) (c *Client, ticket string, err error) {
	data, err := sysio.ReadFile(TicketFile(socket), maxRequest)
	if err != nil {
		return nil, "", fmt.Errorf("no sidecar has shared secrets at %s, or they are hidden from this process: %w", socket, err)
	}
	return &Client{address: socket, fd: -1}, strings.TrimSpace(string(data)), nil
}

var errNoSocket = errors.New("cannot make a socket")

func (c *Client) connect() (err error) {
	if c.fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		c.fd = -1
		return fmt.Errorf("%w: %w", errNoSocket, err)
	}
	timeout := unix.NsecToTimeval(int64(patience))
	_ = unix.SetsockoptTimeval(c.fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout) // it bounds connect too
	_ = unix.SetsockoptTimeval(c.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout)
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Connect(c.fd, &unix.SockaddrUnix{Name: c.address})
	}
	if err == nil && c.pid != 0 && int(c.peer().Pid) != c.pid {
		err = errors.New("another process listens there")
	}
	if err != nil {
		c.hangUp()
	}
	return err
}

func (c *Client) peer() unix.Ucred {
	if peer, err := unix.GetsockoptUcred(c.fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
		return *peer
	}
	return unix.Ucred{Uid: ^uint32(0)}
}

func (c *Client) hangUp() {
	unix.Close(c.fd)
	c.fd = -1
}

// Ask sends a request. The reply has at least lists lists.
func (c *Client) Ask(r Request, lists int) (Reply, error) {
	request := bytes.Join(encode([][]string{{string(r.Verb), r.Ticket, r.Name}}), nil)
	if len(request) > maxRequest {
		return nil, errors.New("the name is too long")
	}
	reply, err := c.exchange(request)
	// A crowded server drops its oldest client.
	for try := 0; try < 5 && (errors.Is(err, errShort) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET)); try++ {
		reply, err = c.exchange(request)
	}
	switch {
	case errors.Is(err, unix.EAGAIN):
		return nil, fmt.Errorf("no answer from %s within %s", c.address, patience)
	case err != nil:
		return nil, fmt.Errorf("cannot talk to %s: %w", c.address, err)
	case len(reply) > 0 && len(reply[0]) > 0:
		return nil, errors.New(reply[0][0])
	case len(reply) <= lists:
		return nil, errVersion
	}
	return reply[1:], nil
}

func (c *Client) exchange(request []byte) ([][]string, error) {
	if c.fd < 0 {
		if err := c.connect(); err != nil {
			return nil, err
		}
	}
	defer c.hangUp()
	if err := sysio.WriteAll(c.fd, request); err != nil {
		return nil, err
	}
	data, err := sysio.ReadAll(c.fd, maxReply)
	if err != nil {
		return nil, err
	}
	return decode(data)
}
