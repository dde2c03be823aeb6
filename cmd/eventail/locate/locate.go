// Package locate finds the server that a command talks to, the key to show it, and the organization to act in.
//
// A key that is found in a data folder goes only to the server that has that folder open.
package locate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	eventail "github.com/eventail-dev/eventail/sdk/go"
	"github.com/eventail-dev/eventail/shared/repair"
)

const (
	// DataFolder is the name of the default data folder.
	DataFolder = ".eventail"
	// KeyFile is where a data folder keeps a generated admin key.
	KeyFile = "admin.key"
	// DefaultAddress is where a server listens unless it is told otherwise.
	DefaultAddress = "127.0.0.1:8080"
)

var errNoServer = errors.New(`found no server: start one with "eventail serve", or set EVENTAIL_URL and EVENTAIL_API_KEY`)

// A Server is a base URL and an API key for it.
type Server struct {
	URL, Key string
	// Organization, unless empty, is the one to act in, in place of the key's own.
	Organization string
}

// Client returns a client of the server, which acts in its Organization.
func (s Server) Client(options ...eventail.Option) *eventail.Client {
	client := eventail.New(s.URL, s.Key, options...)
	if s.Organization == "" {
		return client
	}
	return client.Organization(s.Organization)
}

// Find returns the server for a command that has been through [AddOrganizationFlag].
func Find(command *cobra.Command) (Server, error) {
	id, err := Organization(command)
	if err != nil {
		return Server{}, err
	}
	server, err := findServer(command.ErrOrStderr())
	server.Organization = id
	return server, err
}

// findServer takes what the environment gives, and the rest from the local server.
func findServer(warnings io.Writer) (Server, error) {
	url := strings.TrimRight(strings.TrimSpace(os.Getenv("EVENTAIL_URL")), "/")
	key, keyIsSet := os.LookupEnv("EVENTAIL_API_KEY")
	key = strings.TrimSpace(key)
	if url != "" && key != "" {
		return Server{URL: url, Key: key}, nil
	}
	folder, localURL, err := localServer()
	switch {
	case url != "" && url != localURL:
		return Server{}, errors.New("EVENTAIL_URL is not the local server's, so set EVENTAIL_API_KEY too")
	case errors.Is(err, errNoServer) && key != "":
		return Server{URL: "http://" + DefaultAddress, Key: key}, nil
	case err != nil:
		return Server{}, err
	case url == "" && !isLoopback(localURL):
		// A folder can come with a download, so it doesn't get to send anything off this machine.
		return Server{}, fmt.Errorf("the server of %s is not on loopback: to use it, set EVENTAIL_URL=%q", folder, localURL)
	case key != "":
		return Server{URL: localURL, Key: key}, nil
	}
	text, err := os.ReadFile(filepath.Join(folder, KeyFile))
	if err != nil {
		return Server{}, fmt.Errorf("found the server at %s, but no key for it, so set EVENTAIL_API_KEY: %w", localURL, err)
	}
	if keyIsSet {
		// Scripts clear a variable this way, so it can't be refused. But one may have meant to use a narrow key.
		fmt.Fprintln(warnings, "Warning: EVENTAIL_API_KEY is empty, so this command uses the local admin's key.")
	}
	return Server{URL: localURL, Key: strings.TrimSpace(string(text))}, nil
}

// localServer doesn't look past a data folder whose server is down: the last server may be another project's.
func localServer() (folder, url string, err error) {
	nearest := nearestFolder()
	if folder = cmp.Or(nearest, lastFolder()); folder == "" {
		return "", "", errNoServer
	}
	contact, err := repair.Find(folder)
	switch {
	case err == nil && isRunning(contact):
		return folder, contact.URL, nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", "", err
	case nearest == "":
		return "", "", errNoServer
	}
	return "", "", fmt.Errorf(`no server is running on %s: start it with "eventail serve", or set EVENTAIL_URL and EVENTAIL_API_KEY`, folder)
}

// isRunning sees through the contact that a killed server leaves, whose API port may be someone else's by now.
func isRunning(contact repair.Contact) bool {
	connection, err := net.DialTimeout("tcp", contact.Control, 2*time.Second)
	return err == nil && connection.Close() == nil
}

func isLoopback(url string) bool {
	address, err := netip.ParseAddrPort(strings.TrimPrefix(url, "http://"))
	return err == nil && address.Addr().IsLoopback()
}

func nearestFolder() string {
	dir, err := os.Getwd()
	for last := ""; err == nil && dir != last; last, dir = dir, filepath.Dir(dir) {
		folder := filepath.Join(dir, DataFolder)
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			return folder
		}
	}
	return ""
}
