// Command goexec is the floor for `entry exec`: it becomes its arguments.
package main

import (
	"os"
	"syscall"
)

func main() {
	_ = syscall.Exec(os.Args[1], os.Args[1:], os.Environ())
	os.Exit(1)
}
