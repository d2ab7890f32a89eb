// Command gonoop is the floor for a small command: it prints a line.
package main

import "os"

func main() { _, _ = os.Stdout.WriteString("\n") }
