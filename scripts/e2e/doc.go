// Package e2e tests Patchwork from outside: real processes, real sockets on
// loopback, and nothing but the command line.
package e2e
