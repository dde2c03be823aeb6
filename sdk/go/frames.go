package eventail

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"time"
)

// maxFrameBytes is well above an event's 256 KiB of data and its other fields.
const maxFrameBytes = 4 << 20

var errFrameTooLarge = fmt.Errorf("eventail: a frame is over %d bytes", maxFrameBytes)

// A frame is one block of Server-Sent Events.
type frame struct {
	id, event string
	data      []byte
	// retry is how long the server asks a client to wait before it connects again.
	retry time.Duration
}

// frames yields each complete frame that has a name or an id. One that is cut short is dropped, to come again after reconnecting.
func frames(body io.Reader) iter.Seq2[frame, error] {
	return func(yield func(frame, error) bool) {
		lines := bufio.NewScanner(body)
		lines.Buffer(nil, maxFrameBytes)
		var current frame
		for lines.Scan() {
			if len(lines.Bytes()) == 0 {
				if (current.event != "" || current.id != "") && !yield(current, nil) {
					return
				}
				current = frame{}
			} else if current.add(lines.Bytes()); len(current.data) > maxFrameBytes {
				yield(frame{}, errFrameTooLarge)
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(frame{}, errFrameTooLarge)
		} else if err != nil {
			yield(frame{}, lostError{fmt.Errorf("eventail: read the stream: %w", err)})
		}
	}
}

func (f *frame) add(line []byte) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "id":
		f.id = string(value)
	case "event":
		f.event = string(value)
	case "retry":
		milliseconds, err := strconv.ParseUint(string(value), 10, 32)
		if err == nil {
			f.retry = time.Duration(milliseconds) * time.Millisecond
		}
	case "data":
		f.data = append(append(f.data, value...), '\n')
	}
}

// decode returns the frame's event, or false for a control frame. A name doesn't tell them apart, since the service's
// own events are called eventail.* too and a later server may add control frames. An event's data repeats the frame's id.
func (f *frame) decode() (event Event, isEvent bool, err error) {
	if f.id == "" || !bytes.HasPrefix(f.data, []byte("{")) {
		return Event{}, false, nil
	}
	if err := json.Unmarshal(f.data, &event); err != nil {
		return Event{}, false, fmt.Errorf("eventail: decode a frame: %w", err)
	}
	return event, event.ID == f.id, nil
}

// A watchedReader runs its watchdog only during a read, so that a slow handler isn't taken for a silent server.
type watchedReader struct {
	body     io.Reader
	watchdog *time.Timer
	patience time.Duration
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.watchdog.Reset(r.patience)
	defer r.watchdog.Stop()
	return r.body.Read(p)
}
