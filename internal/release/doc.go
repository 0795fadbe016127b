// Package release holds the tests that keep the Go API of the latest release
// working. The tests for its commands, flags and output are beside the commands.
package release
