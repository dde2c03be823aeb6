//go:build standins

// Package functions tests the binaries that are deployed, as they are deployed.
//
// They send webhooks to public addresses only, and have no switch to change
// that. So the suite runs in a network namespace that has nothing but a
// loopback interface, and gives that interface a public address for its receiver.
package functions

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	rieVariable      = "EVENTAIL_TEST_RIE"
	stageVariable    = "EVENTAIL_TEST_STAGE"
	binariesVariable = "EVENTAIL_TEST_BINARIES"
)

var lambdas = []string{"api", "dispatch", "deliver", "sweep", "ingest"}

// TestMain runs three times, each started by the one before.
func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(stageVariable) {
	case "":
		err = buildAndIsolate()
	case "isolated":
		err = startStandins()
	default:
		err = checkIsolated()
		if err == nil {
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "functions:", err)
		os.Exit(1)
	}
}

func buildAndIsolate() error {
	if os.Getenv(rieVariable) == "" {
		return errors.New(rieVariable + " is not set: run this suite with make test-functions")
	}
	folder, err := os.MkdirTemp("", "eventail-functions-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }() // it is in the temporary folder anyway
	if err := attached("go", "build", "-o", folder, "./...", "../cmd/eventail").Run(); err != nil {
		return fmt.Errorf("build the binaries: %w", err)
	}
	self := attached(os.Args[0], os.Args[1:]...)
	self.Env = append(os.Environ(), stageVariable+"=isolated", binariesVariable+"="+folder)
	if err := startInNamespace(self); err != nil {
		return fmt.Errorf("this suite needs Linux, and root or unprivileged user namespaces: %w", err)
	}
	return self.Wait()
}

func startStandins() error {
	if err := checkIsolated(); err != nil {
		return err
	}
	if err := raiseLoopback(receiverIP); err != nil {
		return fmt.Errorf("set up the namespace's loopback interface: %w", err)
	}
	self := attached("../scripts/with-standins", os.Args...)
	self.Env = append(os.Environ(), stageVariable+"=ready")
	return self.Run()
}

// checkIsolated fails if a packet could leave this process's network namespace.
func checkIsolated() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	if len(interfaces) != 1 || interfaces[0].Flags&net.FlagLoopback == 0 {
		return fmt.Errorf("this network namespace must have a loopback interface and no other, but has %v", interfaces)
	}
	return nil
}

func attached(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command
}

func binary(name string) string { return filepath.Join(os.Getenv(binariesVariable), name) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
