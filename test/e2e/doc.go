// Package e2e tests belay as its users meet it: real processes, real repositories, and a scripted model server.
package e2e
