// Command share imitates a folder that a virtual machine shares with its host: share FROM TO COMMAND...
// shows FROM at TO while the command runs. As on Docker Desktop, it shows modes that it does
// not enforce, and a folder is another inode each time that it is looked up.
package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

type node struct{ *fs.LoopbackNode }

var lookups atomic.Uint64

func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	var stat syscall.Stat_t
	if err := syscall.Lstat(n.RootData.Path+"/"+n.Path(nil)+"/"+name, &stat); err != nil {
		return nil, fs.ToErrno(err)
	}
	out.FromStat(&stat)
	identity := fs.StableAttr{Mode: stat.Mode, Ino: stat.Ino}
	if out.IsDir() {
		identity.Gen = lookups.Add(1)
	}
	return n.NewInode(ctx, &node{&fs.LoopbackNode{RootData: n.RootData}}, identity), 0
}

func main() {
	root := &node{&fs.LoopbackNode{RootData: &fs.LoopbackRoot{Path: os.Args[1]}}}
	options := fuse.MountOptions{AllowOther: true, DirectMountStrict: true}
	server, err := fs.Mount(os.Args[2], root, &fs.Options{MountOptions: options})
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command(os.Args[3], os.Args[4:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	_ = cmd.Run()
	_ = server.Unmount()
	os.Exit(cmd.ProcessState.ExitCode())
}
